// Plays random point-to-point programs, and prints "finished" if all went as MPI says it must.
//
// Usage: random [NAME=VALUE]...
//   seed=1 first=0 episodes=100   which episodes to play; each follows from the seed and its number
//   limit=4096                    the length that the messages crowd around
//   threads=1                     above 1, the program asks for MPI_THREAD_MULTIPLE
//   callbacks=0                   1 makes a keyval, as most libraries do
//   patience=60                   the seconds after which an episode counts as hung
//   print=0                       1 lists the steps
//   without=FEATURE               leaves one of kFeatures out, and may be repeated
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>

#include "play.h"

namespace {

constexpr std::array kFeatures{
    "any-source",
    "any-source-truncation",
    "any-tag",
    "claimed-send-cancel",     // A send is cancelled while a matched probe may hold it.
    "crowds",                  // More than 24 messages in an episode.
    "empty-truncation",        // By a receive with no room at all.
    "errors-in-long-waitall",  // Of more than 64 requests.
    "errors-in-waitall",
    "errors-in-testall",     // Testall over a truncated receive.
    "errors-among-some",     // Waitsome, Waitany and their Tests over several truncated receives.
    "errors-beside-sends",   // A Wait or Test of many, over sends and a truncated receive.
    "late-matched-receive",  // Other receives come between a matched probe and its own.
    "matched-probe",
    "matched-truncation",
    "overtaking",
    "persistent",
    "persistent-bsend",
    "persistent-truncation",
    "probe",
    "receive-cancel",
    "request-free",
    "restart-after-error",
    "self-truncation",
    "send-cancel",
    "sendrecv-truncation",
    "single-block",  // A strided type that is shorter than one of its blocks.
    "strided",
    "strided-send-cancel",
    "strided-truncation",
    "truncation",
    "truncation-class",       // Without it, a truncation may fail with any class.
    "unattended-truncation",  // A send is awaited before its truncated receive is.
    "unmatched-send-cancel",  // A cancelled send is awaited before its receive is posted.
};

constexpr int kMostThreads = 8;

// Plain arrays, since a signal handler reads them.
std::array<char, 64> place;
std::array<std::array<char, 400>, kMostThreads> doings;
thread_local std::string own_step;

void on_alarm(int /*signal*/) {
  for (const auto& doing : doings) {
    if (write(STDERR_FILENO, doing.data(), std::strlen(doing.data())) < 0) break;
  }
  sleep(2);  // The other ranks are about to speak too.
  _exit(EXIT_FAILURE);
}

void make_communicators(Job& job) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  job.communicators[kWorld] = MPI_COMM_WORLD;
  MPI_Comm_dup(MPI_COMM_WORLD, &job.communicators[kDuplicate]);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -job.rank, &job.communicators[kReversed]);
  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "mpi_assert_allow_overtaking", "true");
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &job.communicators[kOvertaking]);
  MPI_Info_free(&info);
}

// Sluice frees the sender of a lost head only once the receiver has heard of some truncation.
void truncate_one_message(const Job& job) {
  const int ranks = job.rules.ranks;
  std::array<char, 2> sent{};
  std::array<char, 2> received{};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(sent.data(), 2, MPI_CHAR, (job.rank + 1) % ranks, 0, MPI_COMM_WORLD, &request);
  if (MPI_Recv(received.data(), 1, MPI_CHAR, (job.rank + ranks - 1) % ranks, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE) == MPI_SUCCESS) {
    fail("a truncation went unreported");
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
}

std::map<std::string, int> read_arguments(char** words, Rules& rules) {
  std::map<std::string, int> numbers{{"seed", 1},      {"first", 0},   {"episodes", 100},
                                     {"limit", 4096},  {"threads", 1}, {"callbacks", 0},
                                     {"patience", 60}, {"print", 0}};
  for (; *words != nullptr; ++words) {
    const std::string word = *words;
    const std::string name = word.substr(0, word.find('='));
    const std::string value = word.substr(word.find('=') + 1);
    if (name == "without" && std::ranges::count(kFeatures, value) != 0) {
      rules.without.insert(value);
    } else if (numbers.contains(name)) {
      numbers[name] = std::stoi(value);
    } else {
      fail("unknown argument " + word);
    }
  }
  rules.limit = numbers["limit"];
  rules.threads = std::clamp(numbers["threads"], 1, kMostThreads);
  return numbers;
}

}  // namespace

void note_step(int thread, const std::string& text) {
  own_step = text;
  std::snprintf(doings[thread].data(), doings[thread].size(), "HUNG %s, thread %d: %.280s\n",
                place.data(), thread, text.c_str());
}

void fail(const std::string& text) {
  std::fprintf(stderr, "WRONG %s: %s; at %.280s\n", place.data(), text.c_str(), own_step.c_str());
  _exit(EXIT_FAILURE);
}

int main(int /*count*/, char** words) {
  Job job;
  auto numbers = read_arguments(words + 1, job.rules);
  if (int level = MPI_THREAD_MULTIPLE; job.rules.threads == 1) {
    MPI_Init(nullptr, nullptr);
  } else if (MPI_Init_thread(nullptr, nullptr, level, &level); level != MPI_THREAD_MULTIPLE) {
    fail("this MPI has no MPI_THREAD_MULTIPLE");
  }
  MPI_Comm_rank(MPI_COMM_WORLD, &job.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &job.rules.ranks);
  if (job.rules.ranks < 2) fail("two ranks are the least");
  make_communicators(job);
  if (int keyval = 0; numbers["callbacks"] != 0) {
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keyval, nullptr);
  }
  if (job.rules.allow("truncation") && job.rules.allow("unattended-truncation")) {
    truncate_one_message(job);
  }
  std::signal(SIGALRM, on_alarm);

  for (int number = numbers["first"]; number < numbers["first"] + numbers["episodes"]; ++number) {
    std::snprintf(place.data(), place.size(), "in episode %d on rank %d", number, job.rank);
    Episode episode;
    episode.key = (static_cast<std::uint64_t>(numbers["seed"]) << 20U) + number;
    Dice dice(episode.key);
    draw_streams(episode, job.rules, dice);
    draw_steps(episode, job.rules, dice);
    for (const Step& step : episode.steps) {
      if (numbers["print"] == 0 || job.rank != 0) break;
      std::printf("episode %d, rank %d, thread %d: %s\n", number, step.actor.rank,
                  step.actor.thread, describe(episode, step).c_str());
    }
    std::fflush(stdout);
    alarm(numbers["patience"]);
    judge(job, episode, play(job, episode));
  }

  note_step(0, "Finalize");
  for (int i = kDuplicate; i < kCommunicators; ++i) MPI_Comm_free(&job.communicators[i]);
  if (job.rank == 0) std::puts("finished");
  std::fflush(stdout);
  return MPI_Finalize();
}
