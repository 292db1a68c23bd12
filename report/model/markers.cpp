#include "report/model/markers.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>

namespace emucov {
namespace {

constexpr std::string_view marker_middle = "_EXCL_";

/// The text between the last marker of a line and the end of its comment, without the punctuation that introduces it.
std::string justification_in(std::string_view line) {
    std::string_view text = line.substr(line.rfind(marker_middle));
    text.remove_prefix(std::min(text.size(), text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ_")));
    text = text.substr(0, text.find("*/"));
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t:-,;")));
    return std::string(text.substr(0, text.find_last_not_of(" \t") + 1));
}

/// Collects the lines that the LINE, START and STOP markers of one kind select.
class Selection {
public:
    Selection(Exclusion::Kind kind, std::vector<std::uint32_t>& selected, Markers& markers)
        : selected_(selected), markers_(markers), region_{.kind = kind} {}

    void take(std::string_view word, std::uint32_t line, const std::string& justification) {
        if (word.starts_with("LINE")) {
            selected_.push_back(line);
            markers_.exclusions.push_back({region_.kind, line, line, justification});
        } else if (word.starts_with("START")) {
            // A file may carry both tools' markers around one region, so regions nest.
            if (depth_++ == 0) {
                region_ = {region_.kind, line, 0};
                next_line_ = line;
            }
            if (region_.justification.empty()) {
                region_.justification = justification;
            }
        } else if (word.starts_with("STOP") && depth_ == 0) {
            markers_.unbalanced.push_back(line);
        } else if (word.starts_with("STOP")) {
            for (; next_line_ <= line; ++next_line_) {
                selected_.push_back(next_line_);
            }
            region_.end_line = line;
            if (--depth_ == 0) {
                markers_.exclusions.push_back(region_);
            }
        }
    }

    void finish() {
        if (depth_ != 0) {
            markers_.unbalanced.push_back(std::max(region_.line, region_.end_line));
        }
        if (depth_ != 0 && region_.end_line != 0) {
            markers_.exclusions.push_back(region_);
        }
        std::ranges::sort(selected_);
    }

private:
    std::vector<std::uint32_t>& selected_;
    Markers& markers_;
    Exclusion region_;            ///< The open region. It ends at the latest STOP, or at 0 before the first.
    std::uint32_t next_line_ = 0; ///< The first line of that region that is not selected yet.
    unsigned depth_ = 0;
};

/// Sorts the list, and keeps one entry where a line has the same marker for two tools.
void sort_exclusions(std::vector<Exclusion>& exclusions) {
    const auto key = [](const Exclusion& each) { return std::tuple(each.line, each.end_line, each.kind); };
    std::ranges::stable_sort(exclusions, {}, key);
    exclusions.erase(std::ranges::unique(exclusions, {}, key).begin(), exclusions.end());
}

} // namespace

Markers find_markers(const std::vector<std::string>& source_lines) {
    constexpr std::string_view for_branches = "BR_";
    constexpr std::size_t longest_justification = 1000;
    Markers markers;
    Selection lines(Exclusion::Kind::Lines, markers.lines, markers);
    Selection branches(Exclusion::Kind::Branches, markers.branches, markers);
    for (std::uint32_t number = 1; number <= source_lines.size(); ++number) {
        const std::string_view text = source_lines[number - 1];
        std::size_t at = text.find(marker_middle);
        std::string justification = at != std::string_view::npos ? justification_in(text) : "";
        if (justification.size() > longest_justification) {
            justification = justification.substr(0, justification.rfind(' ', longest_justification) + 1) + "...";
        }
        for (; at != std::string_view::npos; at = text.find(marker_middle, at + 1)) {
            const std::string_view tool = text.substr(0, at);
            const std::string_view word = text.substr(at + marker_middle.size());
            if (!tool.ends_with("LCOV") && !tool.ends_with("GCOVR") && !tool.ends_with("GCOV")) {
                continue;
            }
            if (word.starts_with("FUNCTION")) {
                markers.functions.push_back(number);
                markers.exclusions.push_back({Exclusion::Kind::Function, number, number, justification});
            } else if (word.starts_with(for_branches)) {
                branches.take(word.substr(for_branches.size()), number, justification);
            } else {
                lines.take(word, number, justification);
            }
        }
    }
    lines.finish();
    branches.finish();
    std::ranges::sort(markers.unbalanced);
    sort_exclusions(markers.exclusions);
    return markers;
}

} // namespace emucov
