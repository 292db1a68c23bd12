#include "report/model/markers.hpp"

#include <algorithm>
#include <string_view>

namespace emucov {
namespace {

/// Collects the lines that LINE, START and STOP markers of one kind select.
class Selection {
public:
    Selection(std::vector<std::uint32_t>& selected, std::vector<std::uint32_t>& unbalanced)
        : selected_(selected), unbalanced_(unbalanced) {}

    void take(std::string_view word, std::uint32_t line) {
        if (word.starts_with("LINE")) {
            selected_.push_back(line);
        } else if (word.starts_with("START")) {
            // A file may carry both tools' markers around one region.
            start_ = start_ != 0 ? start_ : line;
            ++depth_;
        } else if (word.starts_with("STOP") && depth_ == 0) {
            unbalanced_.push_back(line);
        } else if (word.starts_with("STOP")) {
            for (; start_ <= line; ++start_) {
                selected_.push_back(start_);
            }
            start_ = --depth_ != 0 ? start_ : 0;
            last_stop_ = line;
        }
    }

    void finish() {
        if (depth_ != 0) {
            unbalanced_.push_back(start_ == last_stop_ + 1 && last_stop_ != 0 ? last_stop_ : start_);
        }
        std::ranges::sort(selected_);
    }

private:
    std::vector<std::uint32_t>& selected_;
    std::vector<std::uint32_t>& unbalanced_;
    std::uint32_t start_ = 0;
    std::uint32_t last_stop_ = 0;
    unsigned depth_ = 0;
};

} // namespace

Markers find_markers(const std::vector<std::string>& source_lines) {
    constexpr std::string_view middle = "_EXCL_";
    constexpr std::string_view for_branches = "BR_";
    Markers markers;
    Selection lines(markers.lines, markers.unbalanced);
    Selection branches(markers.branches, markers.unbalanced);
    for (std::uint32_t number = 1; number <= source_lines.size(); ++number) {
        const std::string_view text = source_lines[number - 1];
        for (std::size_t at = text.find(middle); at != std::string_view::npos; at = text.find(middle, at + 1)) {
            const std::string_view tool = text.substr(0, at);
            const std::string_view word = text.substr(at + middle.size());
            if (!tool.ends_with("LCOV") && !tool.ends_with("GCOVR") && !tool.ends_with("GCOV")) {
                continue;
            }
            if (word.starts_with("FUNCTION")) {
                markers.functions.push_back(number);
            } else if (word.starts_with(for_branches)) {
                branches.take(word.substr(for_branches.size()), number);
            } else {
                lines.take(word, number);
            }
        }
    }
    lines.finish();
    branches.finish();
    std::ranges::sort(markers.unbalanced);
    return markers;
}

} // namespace emucov
