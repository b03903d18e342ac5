#include "gpu/copy.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/driver.hpp"

namespace sluice::gpu {
namespace {

// Covers the block with as few rectangles as it readily can. Their host side is the packed stream.
void for_each_rectangle(const Block& block, Count origin, Count packed, const auto& visit) {
  if (block.count == 0) return;
  const Layout& item = *block.item;
  const Count start = origin + block.offset;
  if (block.is_dense()) return visit(Rectangle{start, packed, block.size(), 1, 0, 0});
  if (item.is_leaf()) {
    return visit(Rectangle{start, packed, item.size, block.count, block.stride, item.size});
  }
  for (std::size_t i = 0; i < item.blocks.size(); ++i) {
    const Block& part = item.blocks[i];
    const Count position = packed + item.starts[i];
    if (part.is_dense()) {
      visit(Rectangle{start + part.offset, position, part.size(), block.count, block.stride,
                      item.size});
      continue;
    }
    for (Count copy = 0; copy < block.count; ++copy) {
      for_each_rectangle(part, start + copy * block.stride, position + copy * item.size, visit);
    }
  }
}

void move_to(Place& place, Count address) {
  if (address < place.range.first || address >= place.range.last) place = locate(address);
}

// Allocations can be adjacent, and so end up in one run of a datatype, but a copy must stay in one.
void for_each_allocation(Rectangle row, Place& place, const auto& visit) {
  move_to(place, row.device);
  while (place.is_device && row.device + row.width > place.range.last) {
    const Place next = locate(place.range.last);
    // The buffer is too small, which the driver will report.
    if (!next.is_device || next.range.last <= place.range.last) break;
    const Count width = place.range.last - row.device;
    visit(Rectangle{row.device, row.host, width, 1, 0, 0});
    row = {row.device + width, row.host + width, row.width - width, 1, 0, 0};
    place = next;
  }
  visit(row);
}

// Two addresses can be made the two rows of a vector, whatever memory they are in.
void for_each_uniform_part(const Rectangle& whole, Place& place, const auto& visit) {
  if (whole.height == 1) return for_each_allocation(whole, place, visit);
  move_to(place, whole.device);
  const Count last_row = whole.device + (whole.height - 1) * whole.device_pitch;
  const bool is_uniform = place.is_device
                              ? last_row >= place.range.first && last_row < place.range.last
                              : !locate(last_row).is_device;
  if (is_uniform) return visit(whole);
  for (Count row = 0; row < whole.height; ++row) {
    const Rectangle part{whole.device + row * whole.device_pitch,
                         whole.host + row * whole.host_pitch,
                         whole.width,
                         1,
                         0,
                         0};
    for_each_allocation(part, place, visit);
  }
}

void copy_on_host(const Rectangle& rectangle, Direction direction) {
  for (Count row = 0; row < rectangle.height; ++row) {
    void* from = pointer_to(rectangle.device + row * rectangle.device_pitch);
    void* to = pointer_to(rectangle.host + row * rectangle.host_pitch);
    if (direction == Direction::to_device) std::swap(from, to);
    std::memcpy(to, from, rectangle.width);
  }
}

}  // namespace

Place device_place_of(const Block& block) {
  Place found;
  if (!driver_is_loaded()) return found;
  Place place;
  for_each_rectangle(block, 0, 0, [&](const Rectangle& rectangle) {
    if (found.is_device) return;
    for_each_uniform_part(rectangle, place, [&](const Rectangle& /*part*/) {
      if (place.is_device) found = place;
    });
  });
  return found;
}

void Copies::start_packed(const Block& block, Count packed, Direction direction) {
  if (!driver_is_loaded()) {
    return direction == Direction::to_host ? sluice::pack(block, pointer_to(packed))
                                           : sluice::unpack(pointer_to(packed), block);
  }
  Place place;
  for_each_rectangle(block, 0, packed,
                     [&](const Rectangle& rectangle) { start(rectangle, direction, place); });
}

void Copies::start_shifted(const Block& block, Count distance, Direction direction) {
  Place place;
  for_each_rectangle(block, 0, 0, [&](Rectangle rectangle) {
    rectangle.host = rectangle.device + distance;
    rectangle.host_pitch = rectangle.device_pitch;
    start(rectangle, direction, place);
  });
}

void Copies::start(const Rectangle& rectangle, Direction direction, Place& last_place) {
  for_each_uniform_part(rectangle, last_place, [&](const Rectangle& part) {
    if (!last_place.is_device) return copy_on_host(part, direction);
    if (streams_.empty() || !streams_.back().serves(last_place)) streams_.emplace_back(last_place);
    streams_.back().copy(part, direction);
  });
}

bool Copies::are_done() {
  while (!streams_.empty() && streams_.front().is_idle()) streams_.pop_front();
  return streams_.empty();
}

void Copies::wait() {
  for (; !streams_.empty(); streams_.pop_front()) streams_.front().wait();
}

void pack(const Block& source, void* packed) {
  Copies copies;
  copies.start_packed(source, address_of(packed), Direction::to_host);
  copies.wait();
}

void unpack(const void* packed, const Block& destination) {
  Copies copies;
  copies.start_packed(destination, address_of(packed), Direction::to_device);
  copies.wait();
}

void copy(const Block& source, const Block& destination) {
  if (!is_on_device(destination)) {
    if (!is_on_device(source)) return sluice::copy(source, destination);
    if (destination.is_dense()) return gpu::pack(source, pointer_to(destination.offset));
  }
  for (const auto [first, last] : Chunks(source.size(), kMiB)) {
    gpu::unpack(copy_of(slice(source, first, last)).data(), slice(destination, first, last));
  }
}

Scratch copy_of(const Block& source) {
  Scratch copy(source.size());
  gpu::pack(source, copy.data());
  return copy;
}

}  // namespace sluice::gpu
