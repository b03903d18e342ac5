#include "datatype/layout.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <numeric>
#include <random>

namespace sluice {
namespace {

using Addresses = std::vector<Count>;

// A block, and the address of each byte of its stream, worked out the slow way.
struct Model {
  Block block;
  Addresses addresses;
};

void append_shifted(Addresses& to, const Addresses& from, Count distance) {
  for (const Count address : from) to.push_back(address + distance);
}

Model random_model(std::mt19937& random, int depth) {
  const auto between = [&](Count low, Count high) {
    return std::uniform_int_distribution<Count>(low, high)(random);
  };
  Model model;
  if (depth == 0) {
    model.block = bytes_at(between(-8, 8), between(0, 6));
    model.addresses.resize(model.block.count);
    std::iota(model.addresses.begin(), model.addresses.end(), model.block.offset);
  } else if (between(0, 1) == 0) {
    const Model inner = random_model(random, depth - 1);
    const Count count = between(0, 5);
    const Count stride = between(0, 2) == 0 ? inner.block.size() : between(-20, 20);
    model.block = repeat(inner.block, count, stride);
    for (Count i = 0; i < count; ++i) append_shifted(model.addresses, inner.addresses, i * stride);
  } else {
    std::vector<Block> blocks(between(1, 4));
    for (Block& block : blocks) {
      const Model inner = random_model(random, depth - 1);
      const Count distance = between(-10, 10);
      block = shifted(inner.block, distance);
      append_shifted(model.addresses, inner.addresses, distance);
    }
    model.block = sequence(blocks);
  }
  return model;
}

Addresses addresses_of(const Block& block) {
  Addresses addresses;
  for (Count copy = 0; copy < block.count; ++copy) {
    const Count start = block.offset + copy * block.stride;
    if (block.item->is_leaf()) addresses.push_back(start);
    for (const Block& inner : block.item->blocks) {
      append_shifted(addresses, addresses_of(inner), start);
    }
  }
  return addresses;
}

TEST_CASE("a slice is that range of the stream", "[layout]") {
  std::mt19937 random(GENERATE(range(0, 300)));
  const Model model = random_model(random, 4);
  REQUIRE(addresses_of(model.block) == model.addresses);
  std::uniform_int_distribution<Count> position(0, model.block.size());
  for (int attempt = 0; attempt < 10; ++attempt) {
    const auto [first, last] = std::minmax({position(random), position(random)});
    const Addresses expected(model.addresses.begin() + first, model.addresses.begin() + last);
    const Block part = slice(model.block, first, last);
    REQUIRE(addresses_of(part) == expected);
    if (expected.empty()) continue;
    REQUIRE(first_leaf(part).offset == expected.front());
    REQUIRE(span_of(part).first == *std::min_element(expected.begin(), expected.end()));
    REQUIRE(span_of(part).last == *std::max_element(expected.begin(), expected.end()) + 1);
  }
}

TEST_CASE("contiguous data is one dense block, however it was built", "[layout]") {
  constexpr Count kRows = Count{1} << 33;
  const Block row = sequence({bytes_at(100, 3), bytes_at(103, 5)});
  const Block part = slice(repeat(row, kRows, 8), 5, 8 * kRows - 1);
  CHECK(part.is_dense());
  CHECK(part.offset == 105);
  CHECK(part.count == 8 * kRows - 6);
}

TEST_CASE("a slice of a huge layout holds only the blocks that it needs", "[layout]") {
  const Block strided = slice(repeat(bytes_at(0, 8), Count{1} << 40, 16), 3, (Count{1} << 42) + 1);
  CHECK(strided.item->blocks.size() == 3);

  std::vector<Block> blocks(100000);
  for (Count i = 0; i < std::ssize(blocks); ++i) blocks[i] = bytes_at(i * 16, 4);
  const Block listed = slice(sequence(blocks), 280002, 280040);
  CHECK(listed.item->blocks.size() == 10);
  CHECK(first_leaf(listed).offset == 16 * 70000 + 2);
}

TEST_CASE("unpacking writes the data and leaves the gaps", "[layout]") {
  std::string memory = "..........";
  const Block block = repeat(bytes_at(address_of(memory.data()) + 7, 2), 3, -3);
  unpack("abcdef", block);
  CHECK(memory == ".ef.cd.ab.");
  std::string packed(4, ' ');
  pack(slice(block, 1, 5), packed.data());
  CHECK(packed == "bcde");
}

TEST_CASE("a copy between layouts keeps the order of the stream", "[layout]") {
  constexpr Count kBytes = Count{3} * 7 * 20000;
  std::vector<char> sent(2 * kBytes);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<char> copied(2 * kBytes);
  std::vector<char> expected(2 * kBytes);
  const auto sevens = [](char* memory) {
    return repeat(bytes_at(address_of(memory), 7), kBytes / 7, 9);
  };
  const Block threes = repeat(bytes_at(address_of(sent.data()), 3), kBytes / 3, 5);
  const Scratch stream(kBytes);
  pack(threes, stream.data());
  unpack(stream.data(), sevens(expected.data()));
  copy(threes, sevens(copied.data()));
  CHECK((copied == expected));
}

TEST_CASE("elements are never cut", "[layout]") {
  const Block doubles = repeat(element(1, 8, 8), 3, 8);
  const Block mixed = repeat(sequence({doubles, shifted(element(2, 4, 4), 24)}), 10, 32);
  CHECK(is_uniform(doubles));
  CHECK_FALSE(is_uniform(mixed));
  CHECK(boundary_before(mixed, 23) == 16);
  CHECK(boundary_before(mixed, 28 + 27) == 28 + 24);
  CHECK(boundary_before(mixed, 56) == 56);
}

}  // namespace
}  // namespace sluice
