// The reductions. MPI_Reduce_local, applied in rank order, gives the expected result.
#include <numeric>

#include "collective.h"

namespace {

// Associative but not commutative: a word is a map x -> ax + b on 16 bits, and words compose.
unsigned compose(unsigned outer, unsigned inner) {
  const unsigned scale = (outer >> 16) | 1;
  return (scale * ((inner >> 16) | 1)) << 16 | ((scale * inner + outer) & 0xFFFF);
}

// Every third word of an element composes the other way round, so a cut element goes wrong.
template <bool Commutes>
void combine(void* in, void* inout, int* count, MPI_Datatype* type) {
  int size = 0;
  MPI_Type_size(*type, &size);
  const int bytes = *count * size;
  const auto words_of = [&](void* data) {
    std::vector<unsigned> words(bytes / sizeof(unsigned) + 1);
    int position = 0;
    MPI_Pack(data, *count, *type, words.data(), bytes, &position, MPI_COMM_SELF);
    return words;
  };
  const std::vector<unsigned> left = words_of(in);
  std::vector<unsigned> right = words_of(inout);
  const std::size_t per_element = size / sizeof(unsigned);
  for (std::size_t i = 0; i + 1 < right.size(); ++i) {
    const unsigned a = left[i];
    unsigned& b = right[i];
    b = Commutes ? a + b : (i % per_element % 3 == 2 ? compose(b, a) : compose(a, b));
  }
  int position = 0;
  MPI_Unpack(right.data(), bytes, &position, inout, *count, *type, MPI_COMM_SELF);
}

void combine_wide(void* in, void* inout, MPI_Count* count, MPI_Datatype* type) {
  int narrow = static_cast<int>(*count);
  combine<false>(in, inout, &narrow, type);
}

class Reduction : public Collective {
 public:
  Reduction(const std::string& name, const Scene& scene, Random& shared)
      : Collective(name, scene, shared) {
    const Layout element = choose_operation(scene.size);
    const auto draw = [&] { return (scene.size(seed_) + element.bytes() / 2) / element.bytes(); };
    const bool rooted = name == "Reduce";
    Count total = draw();
    Count mine = total;
    Word count = total;
    if (name == "Reduce_scatter_block") {  // Two groups must reduce vectors of one length.
      mine = comm_.inter ? (total + 1) / 2 * comm_.peers : total;
      total = mine * comm_.size;
      first_ = mine * comm_.rank;
      count = mine;
    } else if (name == "Reduce_scatter") {
      mine = cut(total *= 2);
      count = counts_.as(form_.large_count);
    }
    contributors_ = name == "Scan" ? comm_.rank + 1 : (name == "Exscan" ? comm_.rank : comm_.peers);
    receives_ = (!rooted || is_root_) && contributors_ > 0;
    overlaid_ = in_place_ && (!rooted || is_root_);
    whole_ = {total, element.twin, element.twin};
    share_ = element.times(mine).bytes();
    first_ *= element.bytes();
    send_ = Buffer(element.times(total));
    receive_ = Buffer(element.times(overlaid_ ? total : mine));
    arguments_ = {overlaid_ ? MPI_IN_PLACE : send_.data(), receive_.data(), count,
                  element.type.handle(), op_};
    if (rooted) {
      arguments_[1] = is_root_ ? receive_.data() : nullptr;
      arguments_.emplace_back(root_);
    }
  }

  ~Reduction() override {
    for (MPI_Op* op : {&op_, &twin_op_}) {
      if (user_defined_ && *op != MPI_OP_NULL) {
        MPI_Op_free(op);
      }
    }
  }

  void free_handles() override {
    Collective::free_handles();
    if (user_defined_) {
      MPI_Op_free(&op_);
    }
  }

 private:
  // Returns one element of the type to reduce.
  Layout choose_operation(Sizer size) {
    const std::array<std::pair<MPI_Op, MPI_Datatype>, 4> predefined{{{MPI_SUM, MPI_UNSIGNED},
                                                                     {MPI_BXOR, MPI_BYTE},
                                                                     {MPI_MAX, MPI_INT64_T},
                                                                     {MPI_MINLOC, MPI_SHORT_INT}}};
    user_defined_ = seed_.one_in(2);
    if (!user_defined_) {
      const auto [op, type] = seed_.pick(predefined);
      op_ = twin_op_ = op;
      return plain(1, type);
    }
    const bool commutes = seed_.one_in(4) || bare_bug("op that does not commute");
    const bool wide = seed_.one_in(4) && !commutes && available("Op_create_c");
    for (MPI_Op* op : {&op_, &twin_op_}) {
      if (wide) {
        call("Op_create_c", {reinterpret_cast<void*>(combine_wide), 0, op});
      } else {
        MPI_Op_create(commutes ? combine<true> : combine<false>, commutes ? 1 : 0, op);
      }
    }
    const auto words = seed_.pick<Count>({1, 5, size(seed_) / 4 + 1});
    return random_element(seed_, MPI_UNSIGNED, words, variety_);
  }

  // Cuts the vector into unequal shares, and returns the length of this rank's.
  Count cut(Count left) {
    Random random = seed_.fork(comm_.side);
    std::vector<Count> shares(comm_.size);
    for (const int rank : random.permutation(comm_.size)) {
      left -= shares[rank] = random.below(left + 1);
    }
    shares[random.below(comm_.size)] += left;
    for (const Count share : shares) {
      counts_.push_back(share);
    }
    first_ = std::accumulate(shares.begin(), shares.begin() + comm_.rank, Count{0});
    return shares[comm_.rank];
  }

  [[nodiscard]] Stream input(int side, int rank) const {
    return contents(2 * rank + side, whole_.bytes());
  }

  void fill() override {
    receive_.fill({});
    (overlaid_ ? receive_ : send_).fill({input(comm_.side, comm_.rank)});
  }

  void verify() override {
    send_.expect({overlaid_ ? Stream() : input(comm_.side, comm_.rank)});
    if (!receives_) {
      return;
    }
    Buffer result(whole_, input(comm_.peer_side(), contributors_ - 1));
    for (int rank = contributors_ - 2; rank >= 0 && whole_.count > 0; --rank) {
      Buffer earlier(whole_, input(comm_.peer_side(), rank));
      MPI_Reduce_local(earlier.data(), SPAN(result), twin_op_);
    }
    // In place, what lies beyond this rank's share is undefined.
    const Stream beyond = receive_.packed().substr(share_);
    receive_.expect({result.packed().substr(first_, share_) + beyond});
  }

  MPI_Op op_ = MPI_OP_NULL;
  MPI_Op twin_op_ = MPI_OP_NULL;
  bool user_defined_ = false;
  bool receives_ = false;
  bool overlaid_ = false;
  int contributors_ = 0;
  Layout whole_;
  Count first_ = 0;  // This rank's share of the result, in bytes.
  Count share_ = 0;
  Integers counts_;
};

}  // namespace

std::unique_ptr<Collective> make_reduction(const std::string& name, const Scene& scene,
                                           Random& shared) {
  return std::make_unique<Reduction>(name, scene, shared);
}
