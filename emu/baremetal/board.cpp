#include "emu/baremetal/board.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/ranges.h>

// toml++ asserts on text such as "[=", which it would go on to report. With NDEBUG it assumes that there is none.
#undef NDEBUG
#define TOML_ASSERT(condition) static_cast<void>(0)
#include <toml++/toml.h>

#include <algorithm>
#include <charconv>
#include <limits>
#include <set>

namespace emucov {
namespace {

constexpr std::int64_t largest_address = (std::int64_t{1} << 40) - 1;
constexpr std::int64_t largest_word = 0xffffffff;
constexpr std::int64_t largest_memory = std::int64_t{1} << 32;
constexpr std::int64_t fastest_clock = 10'000'000'000;
constexpr std::int64_t longest_period = std::int64_t{1} << 40;
constexpr std::size_t deepest_key = 256;

/// One table of the file, whose mistakes are reported by line and key.
class Table {
public:
    Table(const toml::table& table, std::string file, std::string title, std::initializer_list<std::string_view> keys)
        : table_(table), file_(std::move(file)), title_(std::move(title)) {
        for (const auto& [key, value] : table_) {
            if (std::ranges::find(keys, key.str()) == keys.end()) {
                fail("{}: unknown key '{}' {}; the keys there are {}", place(value), printable(key.str()), title_,
                     fmt::join(keys.begin(), keys.end(), ", "));
            }
        }
    }

    [[nodiscard]] std::string origin() const { return place(table_); }
    [[nodiscard]] const toml::node* find(std::string_view key) const { return table_.get(key); }

    [[nodiscard]] const toml::node& need(std::string_view key) const {
        if (find(key) == nullptr) {
            fail("{}: '{}' is missing {}", origin(), key, title_);
        }
        return *find(key);
    }

    [[noreturn]] void reject(const toml::node& node, std::string_view key, const std::string& rule) const {
        fail("{}: '{}' {}", place(node), key, rule);
    }

    [[nodiscard]] std::int64_t number_in(const toml::node& node, std::string_view key, std::int64_t least,
                                         std::int64_t most) const {
        // This also takes a whole number that is written like 168e6.
        const auto value = node.is_number() ? node.value<std::int64_t>() : std::nullopt;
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

    /// The `[[key]]` tables.
    [[nodiscard]] std::vector<Table> tables(std::string_view key, std::initializer_list<std::string_view> keys) const {
        std::vector<Table> result;
        const toml::node* node = find(key);
        if (node == nullptr) {
            return result;
        }
        if (!node->is_array() || !(node->as_array()->empty() || node->is_array_of_tables())) {
            reject(*node, key, fmt::format("must be written as [[{}]], with double brackets", key));
        }
        for (const toml::node& element : *node->as_array()) {
            result.emplace_back(*element.as_table(), file_, fmt::format("in [[{}]]", key), keys);
        }
        return result;
    }

private:
    [[nodiscard]] std::string place(const toml::node& node) const {
        return fmt::format("{}:{}", file_, node.source().begin.line);
    }

    const toml::table& table_;
    std::string file_;
    std::string title_;
};

std::vector<Board::Follower> read_followers(const Table& table, const toml::node& node) {
    const std::string rule = "must map bit numbers from 0 to 31 to bit numbers, as in { 17 = 16 }";
    if (!node.is_table()) {
        table.reject(node, "follows", rule);
    }
    std::vector<Board::Follower> followers;
    for (const auto& [key, leader] : *node.as_table()) {
        unsigned bit = 0;
        const auto [end, error] = std::from_chars(key.begin(), key.end(), bit);
        if (error != std::errc{} || end != key.end() || bit > 31) {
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
    if (const toml::node* sequence = table.find("sequence")) {
        if (!result.sequence.empty()) {
            table.reject(*sequence, "sequence", "cannot be used together with 'value'");
        }
        if (!sequence->is_array() || sequence->as_array()->empty()) {
            table.reject(*sequence, "sequence", "must be a list of numbers, such as [0, 0, 1]");
        }
        for (const toml::node& element : *sequence->as_array()) {
            result.sequence.push_back(table.number_in(element, "sequence", 0, largest_word));
        }
    }
    if (table.find("set") != nullptr) {
        result.always_set = table.number("set", 0, largest_word);
    }
    if (table.find("step") != nullptr) {
        result.step = table.number("step", -largest_word, largest_word);
    }
    if (const toml::node* follows = table.find("follows")) {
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
    const toml::node& function = table.need("function");
    if (!function.is_string()) {
        table.reject(function, "function", "must be a name in quotes");
    }
    Board::Skip result{.function = function.as_string()->get(), .origin = table.origin()};
    if (table.find("returns") != nullptr) {
        using Limits = std::numeric_limits<std::int64_t>;
        result.result = table.number("returns", Limits::min(), Limits::max());
    }
    return result;
}

void read_settings(const Table& top, Board& board) {
    if (top.find("clock_hz") != nullptr) {
        board.clock_hz = top.number("clock_hz", 1, fastest_clock);
    }
    if (top.find("uart") != nullptr) {
        board.uart = top.number("uart", 0, largest_address);
    }
    if (top.find("priority_bits") != nullptr) {
        board.priority_bits = top.number("priority_bits", 2, 8);
    }
    if (const toml::node* bit_banding = top.find("bit_banding")) {
        if (!bit_banding->is_boolean()) {
            top.reject(*bit_banding, "bit_banding", "must be true or false");
        }
        board.bit_banding = bit_banding->as_boolean()->get();
    }
}

toml::table parse_toml(std::string_view text, const std::string& name) {
    if (text.size() > largest_board_file) {
        fail("{}: a board file may have at most {} bytes", name, with_commas(largest_board_file));
    }
    if (text.find('\0') != std::string_view::npos) {
        fail("{}:1: this is not UTF-8 text; if it is UTF-16, save it as UTF-8", name);
    }
    const std::vector<std::string_view> lines = split(text, '\n');
    for (std::size_t index = 0; index < lines.size(); ++index) {
        // toml++ recurses once for each part of a dotted key, without a limit.
        if (static_cast<std::size_t>(std::ranges::count(lines[index], '.')) > deepest_key) {
            fail("{}:{}: a line may have at most {} dots", name, index + 1, deepest_key);
        }
    }
    try {
        return toml::parse(text);
    } catch (const toml::parse_error& error) {
        const std::size_t line = std::clamp<std::size_t>(error.source().begin.line, 1, lines.size());
        const std::string_view content = lines[line - 1].substr(0, lines[line - 1].find('\r'));
        fail("{}:{}: {}, in: {}", name, line, printable(error.description()), printable(content.substr(0, 80)));
    }
}

} // namespace

Board parse_board(std::string_view text, const std::string& name) {
    const toml::table document = parse_toml(text, name);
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
