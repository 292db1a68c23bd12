#pragma once

#include "emu/board/board_file.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

namespace emucov {

/// A Lua interpreter with limits on its time and memory. A mistake in a script comes out as an Error that starts with
/// "FILE:LINE:". No other file sees Lua's C API.
class Lua {
public:
    struct State;

    /// A Lua function that C++ holds on to. It may be empty.
    class Function {
    public:
        explicit operator bool() const { return reference_ != nullptr; }
        /// Calls it, and ignores its results.
        void operator()(std::span<const std::int64_t> arguments = {}) const;
        /// Calls it for an integer. Empty if it returns nothing or nil.
        [[nodiscard]] std::optional<std::int64_t> evaluate(std::span<const std::int64_t> arguments) const;

    private:
        friend class Lua;
        struct Reference;
        std::optional<std::int64_t> call(std::span<const std::int64_t> arguments, bool wants_result) const;

        std::shared_ptr<const Reference> reference_;
    };

    /// What Lua passed to a native function, counted from 1. A value of the wrong kind throws an Error that uses
    /// `what`.
    class Arguments {
    public:
        explicit Arguments(State& state) : state_(state) {}

        [[nodiscard]] bool has(int index) const;
        [[nodiscard]] std::int64_t integer(int index, std::string_view what, std::int64_t least,
                                           std::int64_t most) const;
        [[nodiscard]] std::string_view text(int index, std::string_view what) const;
        /// Unlike in Lua, 0 is false, so that `status & mask` can be a level.
        [[nodiscard]] bool level(int index) const;
        /// Empty for nil.
        [[nodiscard]] Function function(int index, std::string_view what) const;

    private:
        State& state_;
    };

    using Value = std::variant<std::monostate, bool, std::int64_t, std::string>;
    /// It may throw an Error, which gets the script's file and line.
    using Native = std::function<Value(const Arguments&)>;

    Lua();

    /// Adds a function to the table that the prelude gets as its argument.
    void define(const char* name, Native native);
    /// Runs emucov's own Lua code, whose lines never appear in messages.
    void run_prelude(std::string_view text);
    void run(const NamedText& script);

    /// A hash of every value that the scripts can still reach. It is equal at two times if nothing has changed.
    [[nodiscard]] std::uint64_t fingerprint();

private:
    std::shared_ptr<State> state_;
};

} // namespace emucov
