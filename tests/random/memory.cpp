#include "memory.h"

#include <algorithm>
#include <array>
#include <cstring>

Bytes contents(const Episode& episode, int send, int attempt) {
  const std::size_t length = episode.operations[send].shape.bytes;
  Bytes bytes(length + sizeof(std::uint64_t));
  std::uint64_t state = episode.key ^ (static_cast<std::uint64_t>(send) << 40U) ^
                        (static_cast<std::uint64_t>(attempt) << 56U);
  for (std::size_t place = 0; place < length; place += sizeof state) {
    state = (state ^ (state >> 29U)) * 0x9e3779b97f4a7c15U + 1;
    const std::uint64_t word = (state ^ (state >> 32U)) & 0x7f7f7f7f7f7f7f7fU;
    std::memcpy(bytes.data() + place, &word, sizeof word);
  }
  bytes.resize(length);
  return bytes;
}

Memory::Memory(const Shape& shape) : shape_(shape) {
  const int gaps = shape.block == 0 ? 0 : shape.bytes / shape.block;
  bytes_.assign(kMargin + shape.bytes + gaps * shape.gap + kMargin, kBlank);
}

template <class Visit>
void Memory::for_each_block(Visit visit) {
  const int block = shape_.block == 0 ? shape_.bytes : shape_.block;
  unsigned char* place = bytes_.data() + kMargin;
  for (int done = 0; done < shape_.bytes; done += block, place += block + shape_.gap) {
    visit(place, done, std::min(block, shape_.bytes - done));
  }
}

void Memory::write(const Bytes& message) {
  for_each_block(
      [&](unsigned char* place, int done, int size) { std::memcpy(place, &message[done], size); });
}

Bytes Memory::take() {
  Bytes message(shape_.bytes);
  for_each_block([&](unsigned char* place, int done, int size) {
    std::memcpy(&message[done], place, size);
    std::memset(place, kBlank, size);
  });
  return message;
}

bool Memory::is_blank() const {
  return bytes_[0] == kBlank && std::memcmp(bytes_.data(), &bytes_[1], bytes_.size() - 1) == 0;
}

Items::Items(const Shape& shape)
    : count(shape.bytes / shape.leaf),
      type(shape.leaf == 1 ? MPI_BYTE : (shape.leaf == 4 ? MPI_INT32_T : MPI_INT64_T)),
      is_derived_(shape.block != 0) {
  if (!is_derived_) return;
  MPI_Datatype leaf = type;
  MPI_Datatype part = MPI_DATATYPE_NULL;
  const int blocks = shape.bytes / shape.block;
  const int stride = shape.block + shape.gap;
  if (const int rest = shape.bytes % shape.block; rest == 0) {
    MPI_Type_contiguous(shape.block / shape.leaf, leaf, &part);
    MPI_Type_create_resized(part, 0, stride, &type);
    count = blocks;
  } else {
    MPI_Type_create_hvector(blocks, shape.block / shape.leaf, stride, leaf, &part);
    const std::array lengths{blocks == 0 ? 0 : 1, rest / shape.leaf};
    const std::array<MPI_Aint, 2> places{0, MPI_Aint{blocks} * stride};
    const std::array types{part, leaf};
    MPI_Type_create_struct(2, lengths.data(), places.data(), types.data(), &type);
    count = 1;
  }
  MPI_Type_commit(&type);
  MPI_Type_free(&part);
}

Items::~Items() {
  if (is_derived_) MPI_Type_free(&type);
}
