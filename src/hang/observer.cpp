#include "hang/observer.hpp"

#include <algorithm>
#include <cctype>
#include <cinttypes>
#include <cstdio>
#include <sstream>

#include "base/archive.hpp"
#include "base/process.hpp"
#include "call_table.hpp"
#include "log/backtrace.hpp"
#include "log/job.hpp"
#include "log/symbols.hpp"

namespace sluice::hang {
namespace {

const CallType& type_of(std::uint32_t number) {
  return kCalls[number < std::size(kCalls) ? number : 0];
}

// In microseconds. Zero if it cannot be read.
Count processor_time_of(int process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

// Sizes and times are kept far from overflow, whatever the record holds.
Count bounded(Count value) { return std::clamp<Count>(value, 0, kHuge / 1024); }

// Makes sense of one record at one time.
class Reading {
 public:
  Reading(const RankRecord& record, Count now) : record_(record), now_(now) {}

  void add_operations(std::vector<Operation>& list, std::uint32_t number,
                      const CallRecord& envelope, const CallDetails* details) const {
    using Kind = Operation::Kind;
    using Role = CallType::Role;
    const CallType& type = type_of(number);
    const CallDetails known = details != nullptr ? *details : CallDetails{};
    const auto add = [&](Kind kind, int peer, int tag) -> Operation& {
      return list.emplace_back(Operation{
          kind, std::string(type.name), key_of(envelope.scope), peer, tag, details != nullptr,
          bounded(known.bytes), bounded(known.weight), bounded(known.ordinal), age_of(known.start),
          known.has_device_memory != 0, known.needs_temporaries != 0});
    };
    const bool is_exchange = type.role == Role::exchange;
    if ((type.role == Role::send || is_exchange) && envelope.peer >= 0) {
      add(Kind::send, envelope.peer, envelope.tag);
    }
    const bool is_from_any = envelope.source == record_.any_source;
    if ((type.role == Role::receive || type.role == Role::probe || is_exchange) &&
        (is_from_any || envelope.source >= 0)) {
      Operation& receive =
          add(type.role == Role::probe ? Kind::probe : Kind::receive,
              is_from_any ? Operation::kAny : envelope.source,
              envelope.source_tag == record_.any_tag ? Operation::kAny : envelope.source_tag);
      receive.bytes = receive.weight = bounded(known.room);
      receive.ordinal = bounded(known.receive_ordinal);
    }
    if (type.role == Role::collective) {
      add(Kind::collective, root_of(type, envelope.peer), 0);
    } else if (type.role == Role::one_sided || type.role == Role::window_sync) {
      const bool has_target = !type.name.ends_with("_all") && type.name != "MPI_Win_complete";
      add(Kind::one_sided, has_target ? envelope.peer : Operation::kAny, 0);
    } else if (type.role == Role::other && known.weight > 0) {
      add(Kind::other, 0, 0);
    }
  }

  [[nodiscard]] Count age_of(Count start) const {
    return start > 0 ? bounded(now_ - std::max(start, record_.last_movement)) : 0;
  }

  [[nodiscard]] std::map<Key, Membership> scopes() const {
    std::map<Key, Membership> all;
    for (const ScopeRecord& scope : record_.scopes) {
      if (scope.key == 0 || scope.size > std::max(record_.ranks, 1)) continue;
      const Count last = bounded(scope.collectives);
      Membership& own = all[scope.key] = {
          scope.rank, scope.size, std::max(scope.locked, 0) - 1, printable(scope.name), last, {}};
      for (Count ordinal = last; ordinal > 0 && ordinal > last - std::ssize(scope.latest);
           --ordinal) {
        const auto& [number, root, weight] = scope.latest[ordinal % scope.latest.size()];
        const CallType& type = type_of(number);
        own.latest[ordinal] = {std::string(type.name), root_of(type, root), weight};
      }
    }
    return all;
  }

  // None if the address is in no known file, or in a language's binding.
  [[nodiscard]] std::vector<Site> site_at(Word return_address) const {
    std::istringstream lines(std::string(record_.files.begin(), record_.files.end() - 1).c_str());
    std::vector<Site> found;
    for (std::string line; std::getline(lines, line);) {
      Word base = 0;
      Word end = 0;
      int path = 0;
      if (std::sscanf(line.c_str(), "%" SCNxPTR " %" SCNxPTR " %n", &base, &end, &path) != 2) break;
      // A program that is not position-independent has base 0, and lies below all else.
      if (return_address <= base || return_address > end) continue;
      const std::string file = printable(&line[path], line.size() - path);
      const auto offset = static_cast<Count>(return_address - 1 - base);
      if (!is_mpi_or_binding(file)) found.push_back({function_at(file, offset), file, offset});
      break;
    }
    return found;
  }

 private:
  // The fast path leaves alone the words that its call does not have.
  static int root_of(const CallType& type, int peer) {
    return type.has_root ? peer : Operation::kNoRoot;
  }

  [[nodiscard]] Key key_of(std::uint32_t handle) const {
    const auto* const found = std::ranges::find_if(record_.scopes, [=](const ScopeRecord& scope) {
      return scope.handle == handle && scope.key != 0;
    });
    return found != record_.scopes.end() ? found->key : 0;
  }

  const RankRecord& record_;
  Count now_;
};

const CallDetails* details_of(const ThreadRecord& thread) {
  return (thread.state & ThreadRecord::kHasDetails) != 0 ? &thread.details : nullptr;
}

void add_call(RankState& state, const Reading& reading, const ThreadRecord& thread) {
  using Role = CallType::Role;
  const CallType& type = type_of(thread.number());
  const CallDetails* const details = details_of(thread);
  state.call = type.name;
  state.call_waits = type.waits || type.polls;
  state.awaits_any = type.role == Role::wait_any || type.name == "MPI_Test";
  reading.add_operations(state.awaited, thread.number(), thread.envelope, details);
  if (type.role == Role::wait_all || type.role == Role::wait_any) {
    state.unknown_requests = details != nullptr ? details->unknown_requests : 1;
  }
  if (details != nullptr)
    state.still_for = std::max(state.still_for, reading.age_of(details->start));
}

}  // namespace

void Observer::look(const RankRecord& record) {
  // One that computes between its polls is helping the MPI along, and is not waiting.
  constexpr Count kMostMicrosecondsPerPoll = 1000;
  constexpr Count kLongestPause = 1000;
  const Count now = milliseconds_now();
  const Count processor_time = processor_time_of(record.process_id);
  for (std::size_t i = 0; i < threads_.size(); ++i) {
    const ThreadRecord& thread = record.threads[i];
    Thread& seen = threads_[i];
    const bool polls = type_of(thread.number()).polls;
    const std::uint64_t progress = polls ? ~std::uint64_t{thread.calls()} : thread.state;
    const Count new_polls =
        first_look_ != 0 ? bounded(static_cast<Count>(thread.polls - seen.polls)) : 0;
    const bool computes =
        new_polls > 0 && processor_time - processor_time_ > new_polls * kMostMicrosecondsPerPoll;
    if (first_look_ == 0 || progress != seen.progress || computes) seen.since = now;
    seen.since = std::clamp(record.last_movement, seen.since, now);
    if (new_polls > 0) seen.last_poll = now;
    seen.is_used = thread.thread_id != 0;
    seen.is_waiting = thread.is_inside() || (polls && now - seen.last_poll < kLongestPause);
    seen.progress = progress;
    seen.polls = thread.polls;
  }
  if (first_look_ == 0) first_look_ = now;
  last_look_ = now;
  processor_time_ = processor_time;
}

Count Observer::still_for() const {
  Count since = first_look_;
  for (const Thread& thread : threads_) {
    if (thread.is_used) since = std::max(since, thread.since);
  }
  return last_look_ - since;
}

Count Observer::waiting_for() const {
  const Thread& thread = threads_[longest_waiting()];
  return thread.is_waiting ? last_look_ - thread.since : 0;
}

std::size_t Observer::longest_waiting() const {
  const auto patience = [](const Thread& thread) {
    return thread.is_waiting ? thread.since : kHuge;
  };
  return std::ranges::min_element(threads_, {}, patience) - threads_.begin();
}

RankState Observer::state(const RankRecord& record, Count window) const {
  constexpr int kMostRanks = 1 << 24;
  const Reading reading(record, last_look_);
  const std::size_t chosen = longest_waiting();
  const ThreadRecord& thread = record.threads[chosen];
  RankState state;
  state.job = record.job;
  state.ranks = std::clamp(record.ranks, 0, kMostRanks);
  state.rank = state.ranks > 0 ? std::clamp(record.rank, 1, state.ranks) - 1 : record.process_id;
  state.host = host_name();
  state.process_id = record.process_id;
  state.thread_id = thread.thread_id;
  state.ending = record.ending;
  state.ending_name = printable(record.ending_name);
  state.callers = unpacked<std::vector<Site>>(printable(record.callers))
                      .value_or(reading.site_at(thread.envelope.return_address));
  for (Site& site : state.callers) {
    for (std::string* name : {&site.function, &site.file})
      *name = printable(name->c_str(), name->size());
  }
  state.is_moving = still_for() < std::min(window, last_look_ - first_look_);
  state.still_for = last_look_ - threads_[chosen].since;
  state.is_stopped = std::tolower(ProcessStatus::of(record.process_id).state) == 't';
  state.has_threads = std::ranges::count(threads_, true, &Thread::is_used) > 1;
  state.is_polling = threads_[chosen].is_waiting && threads_[chosen].last_poll != 0 &&
                     type_of(thread.number()).polls;
  if (thread.is_inside() || state.is_polling) {
    add_call(state, reading, thread);
  } else {
    state.last_call = type_of(thread.number()).name;
  }

  for (const ThreadRecord& other : record.threads) {
    if (&other == &thread || !other.is_inside()) continue;
    reading.add_operations(state.posted, other.number(), other.envelope, details_of(other));
  }
  for (const RequestRecord& request : record.requests) {
    state.has_all_requests = state.has_all_requests || request.number == 0;
    if (request.number == 0 || request.is_active == 0) continue;
    const bool is_awaited = !state.call.empty() && request.awaited_by == thread.thread_id &&
                            request.awaited_at == thread.calls();
    reading.add_operations(is_awaited ? state.awaited : state.posted, request.number,
                           request.envelope, &request.details);
  }
  reading.add_operations(state.failed, record.failure.number, record.failure.envelope,
                         &record.failure.details);

  state.follows_all = record.follows_all != 0;
  state.has_all_counts = record.has_lost_count == 0;
  for (const auto& [key, length] : record.series) {
    if (key != 0) state.series[key] = bounded(length);
  }
  state.scopes = reading.scopes();
  state.limit = bounded(record.limit);
  state.largest_message = bounded(record.largest_message);
  state.largest_collective = bounded(record.largest_collective);
  return state;
}

std::string printable(const char* letters, std::size_t most) {
  std::string shown(letters, strnlen(letters, most));
  std::ranges::replace_if(
      shown, [](unsigned char letter) { return letter < ' ' || letter == 127; }, '?');
  return shown;
}

}  // namespace sluice::hang
