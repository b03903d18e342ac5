#include "diagnostics/hang.hpp"

#include <array>

#include "base/text.hpp"
#include "comm/communicator.hpp"

namespace sluice {
namespace {

// No transport's ceiling is known to lie lower, other than for GPU memory.
constexpr Count kSuspiciousSize = 32 * kKiB;

std::string rank_named(const RecordedCall& call, const char* role) {
  const int rank = *call.get<int>(role);
  return rank == MPI_ANY_SOURCE ? "any rank" : text("rank ", rank);
}

std::string missing_partner(const RecordedCall& call) {
  if (call.has("source")) {
    return text("no matching message has come from ", rank_named(call, "source"),
                ". Check that it sends one, with this tag and on this communicator.");
  }
  if (call.has("dest")) {
    return text(rank_named(call, "dest"),
                " has not posted the matching receive. If it is sending too, use MPI_Sendrecv, or "
                "post the receives first with MPI_Irecv.");
  }
  if (call.has("win")) {
    return "another rank has not made the matching call on this window, holds its lock, or is "
           "outside MPI. Check the order of the window's synchronisation calls on every rank.";
  }
  if (call.has("file")) {
    return "another rank has not made this call on the file, or the file system is not answering. "
           "Check that every rank of the file's communicator makes its collective calls.";
  }
  if (call.name().starts_with("MPI_Wait")) {
    return "the other end of a request has not been posted. Check that each send has its receive.";
  }
  return "another rank has not reached this call. Check that all ranks make the same collective "
         "calls in the same order, and look at those that report another call, or none.";
}

}  // namespace

void Posting::ask_mpi() {
  for (const RecordedCall::Buffer& buffer : call.buffers()) bytes = std::max(bytes, buffer.bytes);
  // Where a call has two types, one may be garbage on this rank.
  if (call.has("count") && call.has("type")) {
    const Count exact = bytes_of(*call.get<Count>("count"), *call.get<MPI_Datatype>("type"));
    bytes = exact != kHuge ? exact : 0;
  }
  MPI_Comm comm = call.get<MPI_Comm>("comm").value_or(MPI_COMM_WORLD);
  if (comm == MPI_COMM_WORLD || !recall(comm)) return;
  std::array<char, 256> name{};
  int length = 0;
  real::Comm_get_name(comm, name.data(), &length);
  const Shape shape = Shape::of(comm);
  communicator = text(" as rank ", shape.rank, " of ", shape.size);
  if (length > 0) communicator += text(" in \"", name.data(), "\"");
}

std::string Posting::description() const { return call.spelt() + communicator; }

std::string progress_of(const Posting& posting, const Meter& meter) {
  const Count due = meter.due;
  if (due > 0) return text(meter.done.load(), " of ", due, " bytes done");
  if (posting.call.has("source")) return text("0 of up to ", posting.bytes, " bytes done");
  return text("0 of ", posting.bytes, " bytes done (not split)");
}

std::string diagnosis(const Posting& posting, const Meter& meter) {
  const std::string cure =
      "`sluice probe` finds the limit that this network needs; or try a SLUICE_LIMIT below ";
  const Count piece = std::min<Count>(std::max<Count>(posting.bytes, meter.due), lowest_limit);
  if (meter.done > 0) {
    return text(
        "Likely cause: the transfer began and then stalled. The other rank may have "
        "stopped calling MPI or be stuck itself.\nIf it is in the matching call, the "
        "transport has failed: ",
        cure, piece, ".");
  }
  std::string words = "Likely cause: " + missing_partner(posting.call);
  if (piece < kSuspiciousSize && meter.due == 0) return words;
  return text(words,
              "\nIf the matching call has been made, the transport hangs at this size: ", cure,
              piece, ".");
}

}  // namespace sluice
