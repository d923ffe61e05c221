// CompactTree's total branch length. Its Python module is built without optimisation, so we use its header.
#include <cstdio>

#include "compact_tree.h"

int main(int, char** arguments) {
    const bool is_path = true, keeps_labels = false;
    const auto* tree = new compact_tree(arguments[1], is_path, keeps_labels);  // never freed, which saves it time
    std::printf("%.17g\n", tree->calc_total_bl());
}
