#include "report/formats.hpp"

namespace emucov {
namespace {

constexpr Format formats[] = {
    {.name = "lcov", .description = "Write an lcov tracefile, for genhtml, Codecov and editors", .render = render_lcov},
};

} // namespace

std::span<const Format> all_formats() {
    return formats;
}

} // namespace emucov
