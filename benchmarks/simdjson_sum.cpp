// simdjson On-Demand, over a mapped file: the sum of $.in_network[*].rates[*].prices[*].price
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "simdjson.h"

int main(int, char **argv) {
  int file = open(argv[1], O_RDONLY);
  struct stat status;
  fstat(file, &status);
  size_t size = status.st_size, padded = size + 4096;
  char *data = (char *)mmap(nullptr, padded, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mmap(data, size, PROT_READ, MAP_PRIVATE | MAP_FIXED | MAP_POPULATE, file, 0);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document = parser.iterate(data, size, padded);
  double sum = 0;
  for (auto service : document["in_network"])
    for (auto rate : service["rates"])
      for (auto price : rate["prices"]) sum += double(price["price"]);
  printf("%.17g\n", sum);
  fflush(stdout);
  _exit(0);  // without freeing its index
}
