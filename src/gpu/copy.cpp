#include "gpu/copy.hpp"

#include <algorithm>
#include <cstring>

#include "gpu/driver.hpp"
#include "gpu/foreign.hpp"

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
  if (address < place.range.first || address >= place.range.last) place = place_at(address);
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

// Calls leave(stream) after the last of its copies.
void issue(const Block& block, HostSide host, Direction direction, const auto& leave) {
  if (host.is_packed && !driver_is_loaded()) {
    return direction == Direction::to_host ? sluice::pack(block, pointer_to(host.offset))
                                           : sluice::unpack(pointer_to(host.offset), block);
  }
  Place place;
  Place served;
  std::unique_ptr<Stream> stream;
  for_each_rectangle(block, 0, host.offset, [&](Rectangle rectangle) {
    if (!host.is_packed) {
      rectangle.host = rectangle.device + host.offset;
      rectangle.host_pitch = rectangle.device_pitch;
    }
    for_each_uniform_part(rectangle, place, [&](const Rectangle& part) {
      if (!place.is_device) return copy_on_host(part, direction);
      if (!stream || !served.is_beside(place)) {
        if (stream) leave(*stream);
        stream.reset();  // It must give the thread its device back first.
        stream = place.runtime->stream_for(place);
        served = place;
      }
      stream->copy(part, direction);
    });
  });
  if (stream) leave(*stream);
}

// What is copied to or from a device that Sluice serves is not taken for another vendor's.
bool needs_mpi(const Block& source, const Block& destination) {
  return may_be_foreign(source) && !is_on_device(destination);
}

void copy_without_mpi(const Block& source, const Block& destination) {
  const bool is_to_device = is_on_device(destination);
  if (destination.is_dense() && !is_to_device) {
    return copy_now(source, HostSide::packed_at(destination.offset), Direction::to_host);
  }
  const bool is_from_device = is_on_device(source);
  if (source.is_dense() && !is_from_device) {
    return copy_now(destination, HostSide::packed_at(source.offset), Direction::to_device);
  }
  if (!is_to_device && !is_from_device) return sluice::copy(source, destination);
  const Scratch between(std::min(source.size(), kMiB));
  const auto host = HostSide::packed_at(address_of(between.data()));
  for (const auto [first, last] : Chunks(source.size(), kMiB)) {
    copy_now(slice(source, first, last), host, Direction::to_host);
    copy_now(slice(destination, first, last), host, Direction::to_device);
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

void for_each_device_part(const Block& block,
                          const std::function<void(Count, const Place&)>& visit) {
  if (!any_runtime_is_loaded()) return;
  Place place;
  for_each_rectangle(block, 0, 0, [&](const Rectangle& rows) {
    for (const Count row : {Count{0}, rows.height - 1}) {
      const Count address = rows.device + row * rows.device_pitch;
      if (address >= place.range.first && address < place.range.last) continue;
      place = locate_with_any_runtime(address);
      if (place.is_device) visit(address, place);
    }
  });
}

bool may_be_foreign(const Block& block) { return has_foreign_runtime() && !is_on_device(block); }

void copy_now(const Block& block, HostSide host, Direction direction) {
  issue(block, host, direction, [](Stream& stream) { stream.wait(); });
}

void Copies::start(const Block& block, HostSide host, Direction direction) {
  issue(block, host, direction, [this](Stream& stream) { events_.push_back(stream.mark()); });
}

bool Copies::are_done() {
  while (!events_.empty() && events_.front()->has_passed()) events_.pop_front();
  return events_.empty();
}

void Copies::wait() {
  for (; !events_.empty(); events_.pop_front()) events_.front()->wait();
}

void pack(const Block& source, void* packed) {
  if (may_be_foreign(source)) {
    return Loopback::copy(source, bytes_at(address_of(packed), source.size()));
  }
  copy_now(source, HostSide::packed_at(address_of(packed)), Direction::to_host);
}

void unpack(const void* packed, const Block& destination) {
  if (may_be_foreign(destination)) {
    return Loopback::copy(bytes_at(address_of(packed), destination.size()), destination);
  }
  copy_now(destination, HostSide::packed_at(address_of(packed)), Direction::to_device);
}

void copy(const Block& source, const Block& destination) {
  if (needs_mpi(source, destination)) return Loopback::copy(source, destination);
  copy_without_mpi(source, destination);
}

Task copying(const Block& source, const Block& destination) {
  if (needs_mpi(source, destination)) return Loopback::copying(source, destination);
  copy_without_mpi(source, destination);
  return {};
}

Scratch copy_of(const Block& source) {
  Scratch copy(source.size());
  gpu::pack(source, copy.data());
  return copy;
}

}  // namespace sluice::gpu
