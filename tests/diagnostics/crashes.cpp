// One rank that faults. HANDLER in the environment picks a handler of the program's own.
#include <dlfcn.h>
#include <link.h>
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
  MPI_Reduce_local(sound, buffer, sizeof sound / sizeof(double), MPI_DOUBLE, MPI_SUM);
  std::puts("added");
}

void overrun(int /*rank*/) { add_up(short_buffer(true)); }
void closed_page(int /*rank*/) { add_up(short_buffer(false)); }

template <MPI_Aint Address>
void bad_wait(int /*rank*/) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(sound, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(reinterpret_cast<MPI_Request*>(Address), MPI_STATUS_IGNORE);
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

// Nothing can be loaded or unwound while this thread holds the loader's lock.
void overrun_in_loader(int /*rank*/) {
  dl_iterate_phdr(
      [](dl_phdr_info* /*library*/, size_t /*size*/, void* /*state*/) {
        overrun(0);
        return 1;
      },
      nullptr);
}

// As a CUDA runtime does, this loads the driver long after MPI_Init.
char* device_buffer() {
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto call = [driver](const char* name, auto... arguments) {
    const auto function = reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(driver, name));
    if (function == nullptr || function(arguments...) != 0) MPI_Abort(MPI_COMM_WORLD, 3);
  };
  void* context = nullptr;
  char* buffer = nullptr;
  call("cuInit", 0);
  call("cuDevicePrimaryCtxRetain", &context, 0);
  call("cuCtxSetCurrent", context);
  call("cuMemAlloc_v2", &buffer, sizeof sound);
  return buffer;
}

[[gnu::noinline]] void fill_on_host(int /*rank*/) {
  char* const buffer = device_buffer();
  MPI_Bcast(sound, 1, MPI_INT, 0, MPI_COMM_WORLD);  // Sluice notices the driver in a call.
  static_cast<volatile char*>(buffer)[8] = 1;
}

void device_in_mpi(int /*rank*/) { add_up(device_buffer()); }

void send_device(int /*rank*/) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(device_buffer(), sizeof sound, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
}

void pack_external_device(int /*rank*/) {
  int packed = 0;
  MPI_Aint position = 0;
  MPI_Pack_external("external32", device_buffer(), 1, MPI_INT, &packed, sizeof packed, &position);
}

// The second block was meant to lie 3 GiB after the first.
void wrapped_stride(int /*rank*/) {
  constexpr std::size_t kGiB = 1 << 30;
  auto* const area = static_cast<char*>(
      mmap(nullptr, 6 * kGiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  munmap(area, 2 * kGiB);
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_vector(2, 8, static_cast<int>(3 * kGiB), MPI_BYTE, &type);
  MPI_Type_commit(&type);
  char received[16];
  MPI_Sendrecv(area + 2 * kGiB, 1, type, 0, 0, received, 16, MPI_BYTE, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
}

void pack_device(int /*rank*/) {
  int packed = 0;
  int position = 0;
  MPI_Pack(device_buffer(), 1, MPI_INT, &packed, sizeof packed, &position, MPI_COMM_WORLD);
}

void host_beside_device(int rank) {
  device_buffer();
  closed_page(rank);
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
                                {"bad_wait", bad_wait<8>},
                                {"wild_wait", bad_wait<1 << 20>},
                                {"own_code", own_code},
                                {"forked_child", forked_child},
                                {"in_loader", overrun_in_loader},
                                {"fill_on_host", fill_on_host},
                                {"device_in_mpi", device_in_mpi},
                                {"send_device", send_device},
                                {"pack_device", pack_device},
                                {"pack_external_device", pack_external_device},
                                {"wrapped_stride", wrapped_stride},
                                {"host_beside_device", host_beside_device},
                                {"late_handler", overrun_under_late_handler}});
}
