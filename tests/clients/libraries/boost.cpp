// Sends argv[1] bytes, as a vector of doubles or, with "serialized", of strings.
#include <boost/mpi.hpp>
#include <boost/serialization/string.hpp>
#include <boost/serialization/vector.hpp>
#include <string>
#include <vector>

template <class Item>
bool arrives(std::size_t count, const Item& item) {
  const boost::mpi::communicator world;
  std::vector<Item> items(world.rank() == 0 ? count : 0, item);
  if (world.rank() == 0) world.send(1, 0, items);
  if (world.rank() == 1) world.recv(0, 0, items);
  return static_cast<std::size_t>(std::count(items.begin(), items.end(), item)) == count;
}

int main(int argc, char** argv) {
  const boost::mpi::environment environment(argc, argv);
  const std::size_t bytes = std::stoull(argv[1]);
  constexpr std::size_t kText = 1 << 20;
  const bool is_right =
      argc > 2 ? arrives(bytes / kText, std::string(kText, 'x')) : arrives(bytes / 8, 0.5);
  return is_right ? 0 : 1;
}
