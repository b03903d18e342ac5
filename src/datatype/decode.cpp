#include "datatype/decode.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <deque>
#include <optional>
#include <unordered_map>

#include "base/lifetime.hpp"
#include "datatype/darray.hpp"
#include "datatype/size.hpp"
#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"
#include "progress/scheduler.hpp"

namespace sluice {
namespace {

struct Construction {
  int combiner = MPI_COMBINER_NAMED;
  MPI_Count integers = 0;
  MPI_Count addresses = 0;
  MPI_Count large_counts = 0;
  MPI_Count types = 0;

  explicit Construction(MPI_Datatype type) {
    if (real::Type_get_envelope_c != nullptr) {
      check(
          real::Type_get_envelope_c(type, &integers, &addresses, &large_counts, &types, &combiner));
      return;
    }
    std::array<int, 3> lengths{};
    auto& [integer_length, address_length, type_length] = lengths;
    check(real::Type_get_envelope(type, &integer_length, &address_length, &type_length, &combiner));
    integers = integer_length;
    addresses = address_length;
    types = type_length;
  }

  [[nodiscard]] bool is_predefined() const {
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
  }
};

// The arguments of a datatype's constructor, read in their order. A large-count constructor keeps
// its counts and its displacements in an array of their own.
class Recipe : Immovable {
 public:
  Recipe(MPI_Datatype type, const Construction& construction)
      : types(construction.types),
        integers_(construction.integers),
        addresses_(construction.addresses),
        large_counts_(construction.large_counts) {
    check(real::Type_get_contents_c != nullptr
              ? real::Type_get_contents_c(type, construction.integers, construction.addresses,
                                          construction.large_counts, construction.types,
                                          integers_.data(), addresses_.data(), large_counts_.data(),
                                          types.data())
              : real::Type_get_contents(type, narrow(construction.integers),
                                        narrow(construction.addresses), narrow(construction.types),
                                        integers_.data(), addresses_.data(), types.data()));
  }

  ~Recipe() {
    for (MPI_Datatype type : types) {
      if (type != MPI_DATATYPE_NULL) free_if_derived(type);
    }
  }

  Count integer() { return integers_[next_integer_++]; }
  Count count() { return large_counts_.empty() ? integer() : large_counts_[next_large_++]; }
  Count address() { return large_counts_.empty() ? addresses_[next_address_++] : count(); }

  std::vector<Count> several(Count length, Count (Recipe::*next)()) {
    std::vector<Count> values(length);
    for (Count& value : values) value = (this->*next)();
    return values;
  }

  std::vector<MPI_Datatype> types;  // Freed with the recipe, unless they are null by then.

 private:
  std::vector<int> integers_;
  std::vector<MPI_Aint> addresses_;
  std::vector<MPI_Count> large_counts_;
  std::size_t next_integer_ = 0;
  std::size_t next_address_ = 0;
  std::size_t next_large_ = 0;
};

Block decode_predefined(MPI_Datatype type, Leaves leaves) {
  const Count size = size_of(type);
  const Count extent = extent_of(type);
  if (leaves == Leaves::elements) return element(bits_of(type), size, extent);
  if (size == extent || size == 0) return bytes_at(0, size);
  // A value and an int, as in MPI_SHORT_INT.
  constexpr Count kInt = sizeof(int);
  const Count value = size - kInt;
  return sequence({bytes_at(0, value), bytes_at((value + kInt - 1) / kInt * kInt, kInt)});
}

// Applies along(dimension, layout so far, its stride) from the fastest dimension outwards.
template <class Along>
Block decode_array(Block block, Count stride, const std::vector<Count>& sizes, Count order,
                   Along along) {
  for (std::size_t step = 0; step < sizes.size(); ++step) {
    const std::size_t dimension = order == MPI_ORDER_C ? sizes.size() - 1 - step : step;
    block = along(dimension, block, stride);
    stride *= sizes[dimension];
  }
  return block;
}

Block decode_subarray(Recipe& recipe, const Block& item, Count extent) {
  const Count dimensions = recipe.integer();
  const auto sizes = recipe.several(dimensions, &Recipe::count);
  const auto subsizes = recipe.several(dimensions, &Recipe::count);
  const auto starts = recipe.several(dimensions, &Recipe::count);
  return decode_array(item, extent, sizes, recipe.integer(),
                      [&](std::size_t i, const Block& inner, Count stride) {
                        return shifted(repeat(inner, subsizes[i], stride), starts[i] * stride);
                      });
}

Block decode_darray(Recipe& recipe, const Block& item, Count extent) {
  recipe.integer();  // The number of processes.
  const Count rank = recipe.integer();
  const Count dimensions = recipe.integer();
  const auto sizes = recipe.several(dimensions, &Recipe::count);
  const auto distributions = recipe.several(dimensions, &Recipe::integer);
  const auto arguments = recipe.several(dimensions, &Recipe::integer);
  const auto grid = recipe.several(dimensions, &Recipe::integer);
  const auto deals = deals_for(rank, dimensions, sizes, distributions, arguments, grid);
  return decode_array(
      item, extent, sizes, recipe.integer(), [&](std::size_t i, const Block& inner, Count stride) {
        const auto [first, cycles, length, period, rest] = deals[i];
        const Block whole = repeat(repeat(inner, length, stride), cycles, period * stride);
        const Block last = shifted(repeat(inner, rest, stride), cycles * period * stride);
        return shifted(sequence({whole, last}), first * stride);
      });
}

// A derived type whose parts are being decoded.
struct Assembly {
  Assembly(MPI_Datatype type, const Construction& construction)
      : combiner(construction.combiner), recipe(type, construction) {
    std::unordered_map<MPI_Datatype, std::size_t> first_places;
    for (MPI_Datatype part : recipe.types) {
      const auto [entry, is_new] = first_places.try_emplace(part, distinct.size());
      if (is_new) distinct.push_back(part_of.size());
      part_of.push_back(entry->second);
    }
  }

  // The layout and the extent of the type at this place in the recipe.
  [[nodiscard]] const Repeater& part(std::size_t place) const { return parts[part_of[place]]; }

  int combiner;
  Recipe recipe;
  std::vector<std::size_t> distinct;  // The place of each type that has to be decoded.
  std::vector<std::size_t> part_of;
  std::vector<Repeater> parts;  // Those decoded so far.
  Count extent = 0;
};

// The indexed constructors and struct.
Block assemble_list(Assembly& assembly) {
  const int combiner = assembly.combiner;
  Recipe& recipe = assembly.recipe;
  const bool one_length =
      combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
  const bool in_extents =
      combiner == MPI_COMBINER_INDEXED || combiner == MPI_COMBINER_INDEXED_BLOCK;
  std::vector<Block> blocks(recipe.count());
  const auto lengths = recipe.several(one_length ? 1 : std::ssize(blocks), &Recipe::count);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    const Repeater& item = assembly.part(combiner == MPI_COMBINER_STRUCT ? i : 0);
    const Count offset = in_extents ? recipe.count() * item.stride() : recipe.address();
    blocks[i] = shifted(item.times(lengths[one_length ? 0 : i]), offset);
  }
  return sequence(std::move(blocks));
}

Block assemble(Assembly& assembly) {
  Recipe& recipe = assembly.recipe;
  const Repeater& item = assembly.part(0);
  switch (assembly.combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
      return item.times(1);
    case MPI_COMBINER_CONTIGUOUS:
      return item.times(recipe.count());
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR: {
      const Count count = recipe.count();
      const Block block = item.times(recipe.count());
      const bool in_extents = assembly.combiner == MPI_COMBINER_VECTOR;
      return repeat(block, count, in_extents ? recipe.count() * item.stride() : recipe.address());
    }
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
      return assemble_list(assembly);
    case MPI_COMBINER_SUBARRAY:
      return decode_subarray(recipe, item.times(1), item.stride());
    case MPI_COMBINER_DARRAY:
      return decode_darray(recipe, item.times(1), item.stride());
    default:
      throw Failure{MPI_ERR_TYPE,
                    text("cannot split a datatype made by the unknown constructor ",
                         assembly.combiner, ". Describe the data with MPI_Type_create_struct.")};
  }
}

// Slicing recurses, and so do the MPIs on the types of the slices.
void refuse_if_too_deep(const Block& block) {
  constexpr int kDeepestLayout = 1000;
  if (block.count == 0 || block.item->depth <= kDeepestLayout) return;
  throw Failure{MPI_ERR_TYPE,
                "cannot split a datatype that is nested so deeply. List its parts in one call of "
                "MPI_Type_create_struct."};
}

// With a stack of its own, as a type that grew by one field at a time is as deep as it is long.
Block decode(MPI_Datatype type, Leaves leaves) {
  std::deque<Assembly> stack;
  const auto begin = [&](MPI_Datatype next) -> std::optional<Block> {
    if (size_of(next) == 0) return Block{};
    const Construction construction(next);
    if (construction.is_predefined()) return decode_predefined(next, leaves);
    stack.emplace_back(next, construction).extent = extent_of(next);
    return std::nullopt;
  };
  if (auto whole = begin(type)) return *whole;
  while (true) {
    Assembly& top = stack.back();
    if (top.parts.size() < top.distinct.size()) {
      MPI_Datatype& part = top.recipe.types[top.distinct[top.parts.size()]];
      if (const auto simple = begin(part)) top.parts.emplace_back(*simple, extent_of(part));
      // At once, since Open MPI hands out a whole copy of each.
      free_if_derived(std::exchange(part, MPI_DATATYPE_NULL));
      continue;
    }
    Block block = assemble(top);
    refuse_if_too_deep(block);
    const Count extent = top.extent;
    stack.pop_back();
    if (stack.empty()) return block;
    stack.back().parts.emplace_back(block, extent);
  }
}

using CachedLayouts = std::array<std::optional<Block>, 2>;  // By kind of leaf.

int cache_keyval = MPI_KEYVAL_INVALID;

Block decode_cached(MPI_Datatype type, Leaves leaves) {
  if (BasicSizes::of(type) > 0) return decode_predefined(type, leaves);
  const Lock lock;
  if (cache_keyval == MPI_KEYVAL_INVALID || Construction(type).is_predefined()) {
    return decode(type, leaves);
  }
  CachedLayouts* cached = nullptr;
  int found = 0;
  check(real::Type_get_attr(type, cache_keyval, &cached, &found));
  if (found == 0) {
    cached = new CachedLayouts;
    check(real::Type_set_attr(type, cache_keyval, cached));
  }
  std::optional<Block>& layout = (*cached)[static_cast<int>(leaves)];
  if (!layout) layout = decode(type, leaves);
  return *layout;
}

}  // namespace

Count extent_of(MPI_Datatype type) {
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  check(real::Type_get_extent_x(type, &lower_bound, &extent));
  return extent;
}

Span span_of(Count origin, Count count, MPI_Datatype type) {
  if (bytes_of(count, type) == 0) return {};
  MPI_Count first = 0;
  MPI_Count length = 0;
  check(real::Type_get_true_extent_x(type, &first, &length));
  const Count reach = (count - 1) * extent_of(type);
  return {static_cast<Count>(origin + first + std::min<Count>(reach, 0)),
          static_cast<Count>(origin + first + length + std::max<Count>(reach, 0))};
}

Block layout_of(Count origin, Count count, MPI_Datatype type, Leaves leaves) {
  if (count == 0) return {};
  // Of the basic types, only this pair has a gap.
  const Count basic_size =
      leaves == Leaves::bytes && type != MPI_DOUBLE_INT ? BasicSizes::of(type) : 0;
  if (basic_size > 0 && count > 0 && count <= INT_MAX) return bytes_at(origin, count * basic_size);
  require(looks_valid(type, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
  require(bytes_of(count, type) != kHuge, MPI_ERR_COUNT);
  return shifted(repeat(decode_cached(type, leaves), count, extent_of(type)), origin);
}

Block layout_of(const void* buffer, Count count, MPI_Datatype type, Leaves leaves) {
  Block block = layout_of(address_of(buffer), count, type, leaves);
  require(block.count == 0 || (buffer != MPI_IN_PLACE && start_of(block) != 0), MPI_ERR_BUFFER);
  return block;
}

void free_if_derived(MPI_Datatype type) {
  if (!Construction(type).is_predefined()) real::Type_free(&type);
}

void start_layout_cache() {
  const auto copy = [](MPI_Datatype, int, void*, void*, void*, int* copied) {
    *copied = 0;
    return MPI_SUCCESS;
  };
  const auto drop = [](MPI_Datatype, int, void* cached, void*) {
    delete static_cast<CachedLayouts*>(cached);
    return MPI_SUCCESS;
  };
  check(real::Type_create_keyval(copy, drop, &cache_keyval, nullptr));
}

int free_with_layout(MPI_Datatype* type) {
  if (quirk::kDeletesAttributesInProgress && type != nullptr && *type != MPI_DATATYPE_NULL &&
      cache_keyval != MPI_KEYVAL_INVALID) {
    void* cached = nullptr;
    int found = 0;
    const int result = real::Type_get_attr(*type, cache_keyval, &cached, &found);
    if (result != MPI_SUCCESS) return result;
    if (found != 0) real::Type_delete_attr(*type, cache_keyval);
  }
  return real::Type_free(type);
}

void stop_layout_cache() {
  real::Type_free_keyval(&cache_keyval);
  cache_keyval = MPI_KEYVAL_INVALID;
}

}  // namespace sluice
