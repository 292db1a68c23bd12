// This is the only file that includes toml11, which is slow to compile.

#include "emu/board/board_file.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/ranges.h>
#include <toml11/parser.hpp>
#include <toml11/types.hpp>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <set>

namespace emucov {
namespace {

constexpr std::int64_t largest_address = (std::int64_t{1} << 40) - 1;
constexpr std::int64_t largest_word = 0xffffffff;
constexpr std::int64_t largest_memory = std::int64_t{1} << 32;
constexpr std::int64_t fastest_clock = 10'000'000'000;
constexpr std::int64_t longest_period = std::int64_t{1} << 40;
constexpr std::size_t deepest_nesting = 16;

/// An integer, or a float such as 168e6 that stands for one.
std::optional<std::int64_t> whole_number(const toml::value& node) {
    if (node.is_integer()) {
        return node.as_integer();
    }
    constexpr double too_large = 0x1p63;
    if (node.is_floating() && std::abs(node.as_floating()) < too_large &&
        std::trunc(node.as_floating()) == node.as_floating()) {
        return static_cast<std::int64_t>(node.as_floating());
    }
    return std::nullopt;
}

/// One table of the file, whose mistakes are reported by line and key.
class Table {
public:
    Table(const toml::value& table, std::string file, std::string title, std::initializer_list<std::string_view> keys)
        : table_(table), file_(std::move(file)), title_(std::move(title)) {
        for (const auto& [key, value] : table_.as_table()) {
            if (std::ranges::find(keys, key) == keys.end()) {
                fail("{}: unknown key '{}' {}; the keys there are {}", place(value), printable(key), title_,
                     fmt::join(keys.begin(), keys.end(), ", "));
            }
        }
    }

    [[nodiscard]] std::string origin() const { return place(table_); }
    [[nodiscard]] const toml::value* find(std::string_view key) const {
        const auto found = table_.as_table().find(std::string(key));
        return found == table_.as_table().end() ? nullptr : &found->second;
    }

    [[nodiscard]] const toml::value& need(std::string_view key) const {
        if (find(key) == nullptr) {
            fail("{}: '{}' is missing {}", origin(), key, title_);
        }
        return *find(key);
    }

    [[noreturn]] void reject(const toml::value& node, std::string_view key, const std::string& rule) const {
        fail("{}: '{}' {}", place(node), key, rule);
    }

    [[nodiscard]] std::int64_t number_in(const toml::value& node, std::string_view key, std::int64_t least,
                                         std::int64_t most) const {
        const auto value = whole_number(node);
        if (!value) {
            reject(node, key, "must be a whole number without quotes, such as 1000 or 0x3e8");
        }
        if (*value < least || *value > most) {
            reject(node, key, fmt::format("must be from {} to {} ({:#x})", least, most, most));
        }
        return *value;
    }

    [[nodiscard]] std::int64_t number(std::string_view key, std::int64_t least, std::int64_t most) const {
        return number_in(need(key), key, least, most);
    }

    [[nodiscard]] std::optional<std::int64_t> optional_number(std::string_view key, std::int64_t least,
                                                              std::int64_t most) const {
        return find(key) != nullptr ? std::optional(number(key, least, most)) : std::nullopt;
    }

    /// The `[[key]]` tables.
    [[nodiscard]] std::vector<Table> tables(std::string_view key, std::initializer_list<std::string_view> keys) const {
        std::vector<Table> result;
        const toml::value* node = find(key);
        if (node == nullptr) {
            return result;
        }
        if (!node->is_array() || !(node->as_array().empty() || node->is_array_of_tables())) {
            reject(*node, key, fmt::format("must be written as [[{}]], with double brackets", key));
        }
        for (const toml::value& element : node->as_array()) {
            result.emplace_back(element, file_, fmt::format("in [[{}]]", key), keys);
        }
        return result;
    }

private:
    [[nodiscard]] std::string place(const toml::value& node) const {
        return fmt::format("{}:{}", file_, node.location().first_line_number());
    }

    const toml::value& table_;
    std::string file_;
    std::string title_;
};

std::vector<Board::Follower> read_followers(const Table& table, const toml::value& node) {
    const std::string rule = "must map bit numbers from 0 to 31 to bit numbers, as in { 17 = 16 }";
    if (!node.is_table()) {
        table.reject(node, "follows", rule);
    }
    std::vector<Board::Follower> followers;
    for (const auto& [key, leader] : node.as_table()) {
        unsigned bit = 0;
        const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), bit);
        if (error != std::errc{} || end != key.data() + key.size() || bit > 31) {
            table.reject(leader, "follows", rule);
        }
        followers.push_back({bit, static_cast<unsigned>(table.number_in(leader, "follows", 0, 31))});
    }
    return followers;
}

Board::Register read_register(const Table& table) {
    Board::Register result;
    result.origin = table.origin();
    result.address = table.number("address", 0, largest_address);
    if (result.address % 4 != 0) {
        table.reject(table.need("address"), "address", "must be a multiple of 4: a register is a whole 32-bit word");
    }
    if (table.find("value") != nullptr) {
        result.sequence.push_back(table.number("value", 0, largest_word));
    }
    if (const toml::value* sequence = table.find("sequence")) {
        if (!result.sequence.empty()) {
            table.reject(*sequence, "sequence", "cannot be used together with 'value'");
        }
        if (!sequence->is_array() || sequence->as_array().empty()) {
            table.reject(*sequence, "sequence", "must be a list of numbers, such as [0, 0, 1]");
        }
        for (const toml::value& element : sequence->as_array()) {
            result.sequence.push_back(table.number_in(element, "sequence", 0, largest_word));
        }
    }
    result.always_set = table.optional_number("set", 0, largest_word).value_or(0);
    result.step = table.optional_number("step", -largest_word, largest_word).value_or(0);
    if (const toml::value* follows = table.find("follows")) {
        result.followers = read_followers(table, *follows);
    }
    return result;
}

Board::Interrupt read_interrupt(const Table& table, std::uint64_t clock_hz) {
    Board::Interrupt result{.irq = static_cast<unsigned>(table.number("irq", 0, irq_count - 1)),
                            .origin = table.origin()};
    if ((table.find("hz") == nullptr) == (table.find("cycles") == nullptr)) {
        fail("{}: [[interrupt]] needs either 'hz' or 'cycles'", table.origin());
    }
    if (table.find("hz") != nullptr) {
        result.period = clock_hz / table.number("hz", 1, static_cast<std::int64_t>(clock_hz));
    } else {
        result.period = table.number("cycles", 1, longest_period);
    }
    return result;
}

Board::Skip read_skip(const Table& table) {
    const toml::value& function = table.need("function");
    if (!function.is_string()) {
        table.reject(function, "function", "must be a name in quotes");
    }
    Board::Skip result{.function = function.as_string(), .origin = table.origin()};
    if (table.find("returns") != nullptr) {
        using Limits = std::numeric_limits<std::int64_t>;
        result.result = table.number("returns", Limits::min(), Limits::max());
    }
    return result;
}

void read_settings(const Table& top, Board& board) {
    board.clock_hz = top.optional_number("clock_hz", 1, fastest_clock).value_or(board.clock_hz);
    board.uart = top.optional_number("uart", 0, largest_address);
    board.priority_bits = top.optional_number("priority_bits", 2, 8);
    if (const toml::value* bit_banding = top.find("bit_banding")) {
        if (!bit_banding->is_boolean()) {
            top.reject(*bit_banding, "bit_banding", "must be true or false");
        }
        board.bit_banding = bit_banding->as_boolean();
    }
}

/// The position just after the comment or string that starts at `start`, or after that one character if none does.
std::size_t skip_token(std::string_view text, std::size_t start) {
    const char first = text[start];
    if (first == '#') {
        return std::min(text.find('\n', start), text.size());
    }
    if (first != '"' && first != '\'') {
        return start + 1;
    }
    const std::string quotes(text.substr(start).starts_with(std::string(3, first)) ? 3 : 1, first);
    std::size_t end = start + quotes.size();
    while (end < text.size() && !text.substr(end).starts_with(quotes)) {
        end += first == '"' && text[end] == '\\' ? 2 : 1;
    }
    // A multi-line string may end with quotes of its own.
    return std::min(text.find_first_not_of(first, end), text.size());
}

/// toml11 recurses once for each level of brackets or of a dotted key, with no limit of its own.
void check_nesting(std::string_view text, const std::string& name) {
    std::size_t brackets = 0;
    std::size_t dots = 0;
    for (std::size_t at = 0; at < text.size(); at = skip_token(text, at)) {
        const char character = text[at];
        brackets += character == '[' || character == '{' ? 1 : 0;
        brackets -= (character == ']' || character == '}') && brackets > 0 ? 1 : 0;
        dots = character == '\n' || character == ',' ? 0 : dots + (character == '.' ? 1 : 0);
        if (std::max(brackets, dots) > deepest_nesting) {
            fail("{}:{}: brackets or dotted keys are nested more than {} deep", name,
                 std::ranges::count(text.substr(0, at), '\n') + 1, deepest_nesting);
        }
    }
}

toml::value parse_toml(std::string_view text, const std::string& name) {
    if (text.size() > largest_board_file) {
        fail("{}: a board file may have at most {} bytes", name, with_commas(largest_board_file));
    }
    if (text.find('\0') != std::string_view::npos) {
        fail("{}:1: this is not UTF-8 text; if it is UTF-16, save it as UTF-8", name);
    }
    check_nesting(text, name);
    auto document = toml::try_parse_str(std::string(text));
    if (document.is_ok()) {
        return std::move(document.as_ok());
    }
    const toml::error_info& error = document.as_err().front();
    // A title starts with the name of the function that found the mistake, as in "toml::parse_key: ".
    std::string_view title = error.title();
    if (const std::size_t colon = title.find(": "); title.starts_with("toml::") && colon != std::string_view::npos) {
        title.remove_prefix(colon + 2);
    }
    const std::vector<std::string_view> lines = split(text, '\n');
    const std::size_t line = std::clamp<std::size_t>(
        error.locations().empty() ? 1 : error.locations().front().first.first_line_number(), 1, lines.size());
    const std::string_view content = lines[line - 1].substr(0, lines[line - 1].find('\r'));
    fail("{}:{}: {}, in: {}", name, line, printable(title), printable(content.substr(0, 80)));
}

} // namespace

Board parse_board(std::string_view text, const std::string& name) {
    const toml::value document = parse_toml(text, name);
    const Table top(document, name, "at the top of the file",
                    {"clock_hz", "uart", "priority_bits", "bit_banding", "memory", "register", "interrupt", "skip"});
    Board board;
    read_settings(top, board);
    std::uint64_t total_size = 0;
    for (const Table& table : top.tables("memory", {"address", "size"})) {
        const std::uint64_t address = table.number("address", 0, largest_address);
        const std::uint64_t size = table.number("size", 1, largest_memory);
        total_size += size;
        if (total_size > largest_memory) {
            table.reject(table.need("size"), "size", "makes more than 4 GiB of memory in all");
        }
        board.memory.push_back({address, size, table.origin()});
    }
    std::set<std::uint64_t> addresses;
    for (const Table& table : top.tables("register", {"address", "value", "sequence", "set", "step", "follows"})) {
        board.registers.push_back(read_register(table));
        if (!addresses.insert(board.registers.back().address).second) {
            table.reject(table.need("address"), "address", "names a register that an earlier [[register]] describes");
        }
    }
    std::set<unsigned> irqs;
    for (const Table& table : top.tables("interrupt", {"irq", "hz", "cycles"})) {
        board.interrupts.push_back(read_interrupt(table, board.clock_hz));
        if (!irqs.insert(board.interrupts.back().irq).second) {
            table.reject(table.need("irq"), "irq", "names an interrupt that an earlier [[interrupt]] describes");
        }
    }
    std::set<std::string> functions;
    for (const Table& table : top.tables("skip", {"function", "returns"})) {
        board.skips.push_back(read_skip(table));
        if (!functions.insert(board.skips.back().function).second) {
            table.reject(table.need("function"), "function", "names a function that an earlier [[skip]] describes");
        }
    }
    return board;
}

} // namespace emucov
