// One rank that faults. HANDLER in the environment picks a handler of the program's own.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "scenario.hpp"

namespace solver {

constexpr int kPage = 1 << 16;
char sound[2 * kPage];
char* protected_page = nullptr;
struct sigaction earlier;

// One good page, and one that is unmapped or closed.
char* short_buffer(bool is_unmapped) {
  auto* start = static_cast<char*>(
      mmap(nullptr, 2L * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  protected_page = start + kPage;
  is_unmapped ? munmap(protected_page, kPage) : mprotect(protected_page, kPage, PROT_NONE);
  std::printf("%p\n", static_cast<void*>(start));
  std::fflush(stdout);
  return start;
}

[[gnu::noinline]] void add_up(char* buffer) {
  MPI_Reduce_local(sound, buffer, 2 * kPage / sizeof(double), MPI_DOUBLE, MPI_SUM);
  std::puts("added");
}

void overrun(int /*rank*/) { add_up(short_buffer(true)); }
void closed_page(int /*rank*/) { add_up(short_buffer(false)); }

void bad_wait(int /*rank*/) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(sound, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(reinterpret_cast<MPI_Request*>(8), MPI_STATUS_IGNORE);
}

void own_code(int /*rank*/) {
  MPI_Bcast(sound, 1, MPI_INT, 0, MPI_COMM_WORLD);
  static_cast<volatile char*>(short_buffer(true))[kPage] = 1;
}

void forked_child(int /*rank*/) {
  char* const buffer = short_buffer(true);
  if (fork() == 0) add_up(buffer);
  int status = 0;
  wait(&status);
  std::printf("the child got signal %d\n", WTERMSIG(status));
}

void say(const char* line) { [[maybe_unused]] auto written = write(2, line, std::strlen(line)); }

// As a garbage collector does.
void cure(int /*signal*/) {
  say("handler: cured\n");
  mprotect(protected_page, kPage, PROT_READ | PROT_WRITE);
}

// As Python's faulthandler does.
void report(int signal) {
  say("handler: fatal\n");
  sigaction(signal, &earlier, nullptr);
  raise(signal);
}

void install(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &action, &earlier);
}

void overrun_under_late_handler(int rank) {
  install(report);
  overrun(rank);
}

}  // namespace solver

int main(int /*argc*/, char** argv) {
  using namespace solver;
  if (const char* handler = std::getenv("HANDLER")) install(handler[0] == 'c' ? cure : report);
  return run_scenario(argv[1], {{"overrun", overrun},
                                {"closed_page", closed_page},
                                {"bad_wait", bad_wait},
                                {"own_code", own_code},
                                {"forked_child", forked_child},
                                {"late_handler", overrun_under_late_handler}});
}
