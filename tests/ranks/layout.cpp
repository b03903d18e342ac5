#include "layout.h"

#include <algorithm>

namespace {

constexpr int kDepth = 3;
constexpr Count kAlignment = 8;

Count aligned(Count bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

Count divisor_of(Count number, Random& random) {
  std::vector<Count> divisors;
  for (Count candidate = 1; candidate * candidate <= number; ++candidate) {
    if (number % candidate == 0) {
      divisors.insert(divisors.end(), {candidate, number / candidate});
    }
  }
  return random.pick(divisors);
}

// Builds types whose data never overlaps, and lies within their bounds.
class Builder {
 public:
  Builder(Random& random, const Type& leaf, bool large_count)
      : random_(random), leaf_(leaf), wide_(large_count) {}

  Type element(Count leaves, Variety variety) {
    if (variety == Variety::tame || (variety == Variety::wild && bare_bug("wild types"))) {
      const Count blocks = divisor(leaves);
      const Count length = leaves / blocks;
      return make("Type_vector", {blocks, length, length + random_.below(3), leaf_.handle()});
    }
    return build(leaves, variety == Variety::plain ? 0 : 1 + random_.below(kDepth));
  }

 private:
  Count divisor(Count number) { return divisor_of(number, random_); }

  // Up to `most` parts that add up to `total`; some may be empty.
  std::vector<Count> parts(Count total, int most) {
    std::vector<Count> result;
    for (int left = random_.below(most); left > 0; --left) {
      result.push_back(random_.below(total));
      total -= result.back();
    }
    result.push_back(total);
    return result;
  }

  // Where blocks of these sizes start, when laid out in a random order with gaps.
  std::vector<Count> scatter(const std::vector<Count>& sizes, Count gap) {
    std::vector<Count> starts(sizes.size());
    Count cursor = -random_.below(2) * gap;
    for (const int block : random_.permutation(static_cast<int>(sizes.size()))) {
      starts[block] = cursor + random_.below(3) * gap;
      cursor = starts[block] + sizes[block];
    }
    return starts;
  }

  [[nodiscard]] Type make(const std::string& constructor, const Arguments& arguments) const {
    return Type::made_by(constructor + (wide_ ? "_c" : ""), arguments);
  }

  Type build(Count leaves, int depth) {
    if (depth == 0) {
      return leaves == 1 ? leaf_ : make("Type_contiguous", {leaves, leaf_.handle()});
    }
    const Type type = random_.one_in(5) ? structure(leaves, depth) : repetition(leaves, depth);
    MPI_Aint first = 0;
    MPI_Aint span = 0;
    MPI_Type_get_true_extent(type.handle(), &first, &span);
    const bool bounded = first >= type.lower && first + span <= type.lower + type.extent;
    if (bounded && !random_.one_in(5)) {
      return random_.one_in(8) ? Type::made_by("Type_dup", {type.handle()}) : type;
    }
    const Count margin = kAlignment * random_.below(2);
    return make("Type_create_resized", {type.handle(), first - margin, aligned(span) + 2 * margin});
  }

  Type structure(Count leaves, int depth) {
    std::vector<Type> members;
    std::vector<MPI_Datatype> handles;
    std::vector<Count> spans;
    Integers lengths;
    for (const Count part : parts(leaves, 4)) {
      const Count length = part == 0 ? 0 : divisor(part);
      members.push_back(build(part == 0 ? 1 : part / length, depth - 1));
      handles.push_back(members.back().handle());
      spans.push_back(aligned(length * members.back().extent));
      lengths.push_back(length);
    }
    std::vector<Count> starts = scatter(spans, kAlignment);
    for (std::size_t i = 0; i < starts.size(); ++i) {
      starts[i] -= members[i].lower;
    }
    return make("Type_create_struct",
                {starts.size(), lengths.as(wide_), starts.data(), handles.data()});
  }

  Type repetition(Count leaves, int depth) {
    const Count copies = divisor(leaves);
    const Count blocks = divisor(copies);
    const Count length = copies / blocks;
    const Type child = build(leaves / copies, depth - 1);
    const Count stride = (length + random_.below(3)) * (random_.one_in(4) && length > 1 ? -1 : 1);
    switch (random_.below(7)) {
      case 0:
        return make("Type_contiguous", {copies, child.handle()});
      case 1:
        return make("Type_vector", {blocks, length, stride, child.handle()});
      case 2:
        return make("Type_create_hvector", {blocks, length, stride * child.extent, child.handle()});
      case 3:
        return indexed(parts(copies, 9), child, false);
      case 4:
        return blocks > 1000 ? indexed({copies}, child, true)
                             : indexed(std::vector<Count>(blocks, length), child, true);
      case 5:
        return subarray(blocks, length, child);
      default:
        return darray(blocks, length, child);
    }
  }

  Type indexed(const std::vector<Count>& sizes, const Type& child, bool equal_blocks) {
    const bool in_bytes = random_.one_in(2);
    const std::vector<Count> starts = scatter(sizes, 1);
    Integers lengths;
    Integers places;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      lengths.push_back(sizes[i]);
      places.push_back(starts[i] * (in_bytes ? child.extent : 1));
    }
    const char* const uneven = in_bytes ? "Type_create_hindexed" : "Type_indexed";
    const char* const even = in_bytes ? "Type_create_hindexed_block" : "Type_create_indexed_block";
    return make(equal_blocks ? even : uneven,
                {sizes.size(), equal_blocks ? Word(sizes[0]) : lengths.as(wide_),
                 places.as(wide_ || in_bytes), child.handle()});
  }

  int order() { return random_.pick<int>({MPI_ORDER_C, MPI_ORDER_FORTRAN}); }

  Type subarray(Count rows, Count columns, const Type& child) {
    const Count planes = divisor(rows);
    const Integers inner{planes, rows / planes, columns};
    const Integers outer{planes, rows / planes + 1, columns + 2};
    const Integers corner{0, random_.below(2), random_.below(3)};
    return make("Type_create_subarray",
                {3, outer.as(wide_), inner.as(wide_), corner.as(wide_), order(), child.handle()});
  }

  // One process's share of an array: rows dealt out to two processes, and whole columns or half.
  Type darray(Count rows, Count columns, const Type& child) {
    const int deal = 1 + random_.below(bare_bug("darray dealt in blocks") ? 1 : 3);
    const int row_owner = random_.below(2);
    const int column_owners = 1 + random_.below(2);
    const Count odd_rows = rows % deal == 0 ? 0 : rows % deal + Count{row_owner} * deal;
    const Integers whole{rows / deal * deal * 2 + odd_rows, columns * column_owners};
    const Integers styles{MPI_DISTRIBUTE_CYCLIC,
                          column_owners == 1 ? MPI_DISTRIBUTE_NONE : MPI_DISTRIBUTE_BLOCK};
    const Integers deals{deal, MPI_DISTRIBUTE_DFLT_DARG};
    const Integers grid{2, column_owners};
    const int rank = row_owner * column_owners + random_.below(column_owners);
    const bool wide = wide_ && available("Type_create_darray_c");
    return Type::made_by(wide ? "Type_create_darray_c" : "Type_create_darray",
                         {2 * column_owners, rank, 2, whole.as(wide), styles.as(false),
                          deals.as(false), grid.as(false), order(), child.handle()});
  }

  Random& random_;
  const Type& leaf_;
  bool wide_;
};

}  // namespace

Type::Type(MPI_Datatype type) : handle_(std::make_shared<MPI_Datatype>(type)) {
  if (type != MPI_DATATYPE_NULL) {
    MPI_Count bytes = 0;
    MPI_Type_size_x(type, &bytes);
    MPI_Type_get_extent(type, &lower, &extent);
    size = bytes;
  }
}

Type Type::made_by(const std::string& constructor, const Arguments& arguments) {
  MPI_Datatype made = MPI_DATATYPE_NULL;
  call(constructor, arguments + Arguments{&made});
  MPI_Type_commit(&made);

  Type type(made);
  type.handle_.reset(new MPI_Datatype(made), [](MPI_Datatype* handle) {
    MPI_Type_free(handle);
    delete handle;
  });
  return type;
}

Type random_leaf(Random& random, bool pairs) {
  if (!pairs || !random.one_in(3)) {
    return random.pick<MPI_Datatype>({MPI_BYTE, MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE});
  }
  if (!random.one_in(3)) {
    return random.pick<MPI_Datatype>({MPI_DOUBLE_INT, MPI_SHORT_INT});
  }
  const std::array lengths{1, 1, 2};
  const std::array<MPI_Aint, 3> places{0, 8, 18};
  const std::array<MPI_Datatype, 3> members{MPI_CHAR, MPI_DOUBLE, MPI_SHORT};
  return Type::made_by("Type_create_struct", {3, lengths.data(), places.data(), members.data()});
}

Variety variety_for(const std::string& situation) {
  if (bare_bug(situation + " with derived types")) {
    return Variety::plain;
  }
  return bare_bug(situation + " with wild types") ? Variety::tame : Variety::wild;
}

Layout random_element(Random& random, const Type& leaf, Count leaves, Variety variety) {
  const bool wide = random.one_in(4) && variety == Variety::wild && available("Type_vector_c");
  for (;;) {
    Random replay = random;
    const Type type = Builder(random, leaf, wide).element(leaves, variety);
    MPI_Aint start = 0;
    MPI_Aint length = 0;
    MPI_Type_get_true_extent(type.handle(), &start, &length);
    if (start != 0 && length == type.size && bare_bug("contiguous type with an offset")) {
      continue;
    }
    if (type.extent + std::abs(type.lower) <= kMostSpread * std::max(type.size, leaf.extent)) {
      return {1, type, Builder(replay, leaf, wide).element(leaves, variety)};
    }
  }
}

Layout random_layout(Random& random, const Type& leaf, Count leaves, Variety variety) {
  if (random.one_in(4) || variety == Variety::plain) {
    return plain(leaves, leaf);
  }
  const Count count = leaves == 0 ? 0 : (random.one_in(2) ? 1 : divisor_of(leaves, random));
  return random_element(random, leaf, count == 0 ? 3 : leaves / count, variety).times(count);
}
