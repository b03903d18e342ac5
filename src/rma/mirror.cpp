#include "rma/mirror.hpp"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "gpu/copy.hpp"

namespace sluice::rma {

void Mirror::refresh() const {
  gpu::pack(bytes_at(region_.device, region_.size), pointer_to(region_.host));
}

void Mirror::write_back() const {
  char* const mask = static_cast<char*>(pointer_to(region_.host + region_.size));
  char* const end = mask + region_.size;
  std::vector<Block> written;
  const auto store = [&] {
    gpu::copy_now(sequence(std::exchange(written, {})),
                  gpu::HostSide::shifted_by(region_.host - region_.device),
                  gpu::Direction::to_device);
  };
  // Runs of one length at one distance make a single 2D copy.
  gpu::Rectangle rows{};
  const auto copy_rows = [&] {
    constexpr std::size_t kBlocksAtOnce = 1024;
    written.push_back(repeat(bytes_at(rows.device, rows.width), rows.height, rows.device_pitch));
    if (written.size() == kBlocksAtOnce) store();
  };
  for (char* run = mask; (run = static_cast<char*>(std::memchr(run, kWritten, end - run)));) {
    const Count address = region_.device + (run - mask);
    const Count width = std::find(run, end, 0) - run;
    run = std::fill_n(run, width, 0);
    if (rows.height == 1) rows.device_pitch = address - rows.device;
    if (width == rows.width && address == rows.device + rows.height * rows.device_pitch) {
      ++rows.height;
    } else {
      copy_rows();
      rows = {address, 0, width, 1, 0, 0};
    }
  }
  copy_rows();
  store();
}

}  // namespace sluice::rma
