#pragma once

#include "report/model.hpp"

namespace emucov::test {

/// A model with every kind of verdict, written out so that the tests of the formats do not depend on a compiler's
/// optimisations. Its one file is check.c in scratch():
///
///     1  int check(int a, int b) {          ran 5 times
///     2      if (a > 0 && b > 0)            a > 0: true 2, false 3; b > 0: true 2, false undecided
///     3          return 1;                  ran twice, by inference
///     4      if (b < 0)                     true undecided, false 3
///     5          return -1;                 undecided
///     6      fail();                        missed
///     7      abort(); // LCOV_EXCL_LINE ... excluded
///     8  }
///     9  void twin(void) {}                 an undecided function, which could not be parsed
///
/// So 4 of 7 lines are covered and 2 are undecided, as are 4 and 2 of 6 outcomes, and 1 and 1 of 2 conditions.
Model verdict_sample();

} // namespace emucov::test
