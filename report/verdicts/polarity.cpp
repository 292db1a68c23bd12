// Tells which way round a compiler has translated a condition. `x < 10` may become a jump that is taken if it is true,
// or one that is taken if it is false, and the constant may change on the way:
//
//     cmp x, 10; b.lt        cmp x, 9; b.le         taken if true
//     cmp x, 10; b.ge        cmp x, 9; b.gt         taken if false
//
// But an equality stays an equality, and a comparison with a constant divides the numbers at the same place. The
// operands of a floating-point comparison may be swapped, so there only strictness is left to go by: `a < b` is true
// for `lt` and for `gt`. In unoptimised code, the same goes for two integer variables.
//
// The answer is withheld wherever the two comparisons differ in more than that, because the instruction then most
// likely tests something else.

#include "report/verdicts/polarity.hpp"

#include <array>
#include <bit>

namespace emucov {
namespace {

using lifted::Condition;
using lifted::Operation;
using Kind = Operation::Kind;
using Relation = SourceComparison::Relation;

/// The comparison that an instruction's condition depends on.
struct MachineTest {
    enum class Form : std::uint8_t {
        WithConstant,
        WithVariable,
        Floats,
        Result, ///< The flags are those of some other result, such as that of a mask.
    };

    Form form = Form::Result;
    Condition condition = Condition::Unknown;
    Operation setter;
    std::uint32_t index = 0; ///< Of the setter.
    std::uint64_t constant = 0;

    [[nodiscard]] bool is(Condition one) const { return static_cast<int>(condition) / 2 == static_cast<int>(one) / 2; }
    /// The difference between its constant and another, in the width of its operands.
    [[nodiscard]] std::int64_t distance_to(std::int64_t other) const {
        const unsigned unused = 64 - setter.bits;
        return static_cast<std::int64_t>((constant - static_cast<std::uint64_t>(other)) << unused) >> unused;
    }
};

using Form = MachineTest::Form;

/// Unoptimised, LLVM keeps the order of `'0' <= c`, and loads the constant into the left operand just before.
void put_constant_right(const MachineGraph& machine, std::uint32_t comparison, MachineTest& test) {
    constexpr std::uint32_t longest_look_back = 3;
    for (std::uint32_t at = comparison; comparison - at < longest_look_back && machine.is_only_fallen_into(at); --at) {
        const Operation& before = machine.operation(at - 1);
        if (before.destination != test.setter.left) {
            continue;
        }
        if (before.kind == Kind::Move && before.left.is_constant() && before.condition == Condition::Always) {
            using enum Condition;
            constexpr std::array mirrors{std::pair(HigherOrSame, LowerOrSame), std::pair(Lower, Higher),
                                         std::pair(GreaterOrEqual, LessOrEqual), std::pair(Less, Greater)};
            for (const auto& [one, other] : mirrors) {
                test.condition = test.condition == one ? other : test.condition == other ? one : test.condition;
            }
            test.form = Form::WithConstant;
            test.constant = before.left.value;
        }
        return;
    }
}

std::optional<MachineTest> find_test(const MachineGraph& machine, std::uint32_t index) {
    constexpr std::uint32_t longest_look_back = 24;
    MachineTest test{.condition = machine.operation(index).condition, .setter = machine.operation(index)};
    std::uint32_t at = index;
    // The lower halves of a wide comparison show as well as the whole which operand is on which side.
    for (bool is_found = test.setter.tests_own_result; !is_found;
         is_found = test.setter.sets_flags && !test.setter.takes_borrow) {
        if (index - at == longest_look_back || !machine.is_only_fallen_into(at) ||
            machine.code.instructions[at - 1].flow == Flow::Call) {
            return std::nullopt;
        }
        test.setter = machine.operation(--at);
    }
    // A routine that compares floats in software returns a code of its own.
    for (std::uint32_t before = at; before != 0 && at - before < 3; --before) {
        if (machine.code.steps[before - 1].calls_arithmetic) {
            return std::nullopt;
        }
    }
    test.index = at;
    const Operation& setter = test.setter;
    if (setter.kind == Kind::Opaque || test.condition >= Condition::Always) {
        return std::nullopt;
    }
    if (setter.kind == Kind::Subtract) {
        test.form = setter.right.is_constant() ? Form::WithConstant : Form::WithVariable;
        test.constant = setter.right.value;
        if (test.form == Form::WithVariable && setter.left.is_register() && !test.is(Condition::Minus)) {
            put_constant_right(machine, at, test);
        }
    } else if (setter.kind == Kind::Move || (setter.kind == Kind::And && setter.left == setter.right)) {
        test.form = Form::WithConstant;
    } else if (setter.kind == Kind::CompareFloats) {
        test.form = Form::Floats;
    }
    return test;
}

/// Whether the two operands that the source compares are equal when the machine's condition holds.
std::optional<bool> means_equal(const MachineTest& test, const SourceComparison& written) {
    const bool is_with_zero = written.constant == 0;
    if (test.is(Condition::Equal)) {
        // A test of one bit that the source does not have is that of a Boolean, which may have been negated.
        const lifted::Operand& mask = test.setter.right;
        if (test.setter.kind == Kind::And && mask.is_constant() && mask.value == 1 && !written.masks) {
            return std::nullopt;
        }
        // `(x & M) == M` may become a test for a bit that is set, and an overloaded `==` one of its result.
        const bool is_alike = test.form == Form::Floats ||
                              (test.form == Form::WithVariable ? !written.is_implicit
                               : test.form == Form::Result     ? is_with_zero && test.setter.kind != Kind::TestBit
                               : written.constant              ? test.distance_to(*written.constant) == 0
                                                               : test.distance_to(0) != 0 && !written.masks);
        return is_alike ? std::optional(test.condition == Condition::Equal) : std::nullopt;
    }
    if (!is_with_zero || !written.masks) {
        return std::nullopt;
    }
    if (test.is(Condition::Minus)) {
        return test.condition == Condition::Plus;
    }
    return test.setter.kind == Kind::TestBit ? std::optional(test.condition != Condition::Lower) : std::nullopt;
}

/// The instruction that has just computed the value that is tested, but for its extension; otherwise no_index.
std::uint32_t origin_of_value(const MachineGraph& machine, const MachineTest& test) {
    constexpr std::uint32_t longest_look_back = 3;
    lifted::Operand value = test.setter.left;
    for (std::uint32_t at = test.index; test.index - at < longest_look_back && machine.is_only_fallen_into(at) &&
                                        !machine.is_anchor(at - 1) && value.is_register();) {
        const Operation& before = machine.operation(--at);
        if (before.destination != value) {
            continue;
        }
        if (before.kind != Kind::And || before.right != lifted::Operand::constant(0xff)) {
            return at;
        }
        value = before.left;
    }
    return no_index;
}

/// Whether the value that is tested has just had its lowest bit flipped, which is how GCC negates a `bool`.
bool tests_negation(const MachineGraph& machine, const MachineTest& test) {
    const std::uint32_t origin = origin_of_value(machine, test);
    return origin != no_index && machine.operation(origin).kind == Kind::Xor &&
           machine.operation(origin).right == lifted::Operand::constant(1);
}

/// Unoptimised, G++ may compute a comparison as 1 or 0, and then test that. This gives the instruction that computes
/// it.
std::uint32_t comparison_behind(const MachineGraph& machine, const MachineTest& test, const SourceComparison& written) {
    const bool tests_for_zero = test.form == Form::WithConstant && test.constant == 0 && test.is(Condition::Equal);
    const std::uint32_t origin = tests_for_zero && !machine.optimised ? origin_of_value(machine, test) : no_index;
    const bool is_written = std::ranges::any_of(
        written.written_subject, [](const Token& token) { return is_among(token.text, " == != < <= > >= ! "); });
    return origin != no_index && machine.operation(origin).kind == Kind::SetIf && !is_written ? origin : no_index;
}

/// Whether an operand may be a constant that was too large for the instruction, and that the source only names.
bool may_compare_constant(const MachineGraph& machine, const MachineTest& test) {
    constexpr std::uint32_t longest_look_back = 4;
    std::array operands{test.setter.left, test.setter.right};
    for (std::uint32_t at = test.index; test.index - at < longest_look_back && machine.is_only_fallen_into(at);) {
        const Operation& before = machine.operation(--at);
        lifted::Operand* operand = std::ranges::find(operands, before.destination);
        if (!before.destination.is_register() || operand == operands.end()) {
            continue;
        }
        if (before.left.is_constant() || (before.kind == Kind::Or && before.right.is_constant())) {
            return true;
        }
        *operand = {};
    }
    return false;
}

/// Whether a Rust `bool` is true when the machine's condition holds. rustc turns `!` into a swap of the targets.
std::optional<bool> means_bool_is_set(const MachineGraph& machine, std::uint32_t index) {
    const std::optional<MachineTest> test = find_test(machine, index);
    if (!test || !test->is(Condition::Equal) || test->setter.kind != Kind::And ||
        test->setter.right != lifted::Operand::constant(1)) {
        return std::nullopt;
    }
    const std::uint32_t origin = origin_of_value(machine, *test);
    return origin == no_index || machine.operation(origin).kind == Kind::Move
               ? std::optional(test->condition == Condition::NotEqual)
               : std::nullopt;
}

bool is_ordering(const MachineTest& test) {
    return !test.is(Condition::Equal) && !test.is(Condition::Overflow);
}

bool is_below(Condition condition) {
    return condition == Condition::Lower || condition == Condition::LowerOrSame || condition == Condition::Less ||
           condition == Condition::LessOrEqual || condition == Condition::Minus;
}

bool is_strict(Condition condition) {
    return condition == Condition::Lower || condition == Condition::Higher || condition == Condition::Less ||
           condition == Condition::Greater || condition == Condition::Minus;
}

/// The greatest value on the lower side of a comparison with a constant.
std::optional<std::int64_t> bound_of(const SourceComparison& written) {
    const bool excludes_constant = written.relation == Relation::Less || written.relation == Relation::GreaterOrEqual;
    return written.constant && excludes_constant
               ? static_cast<std::int64_t>(static_cast<std::uint64_t>(*written.constant) - 1)
               : written.constant;
}

/// Whether the subject is on the lower side of the source's constant when the machine's condition holds.
std::optional<bool> means_below(const MachineTest& test, const SourceComparison& written) {
    const std::optional<std::int64_t> bound = bound_of(written);
    if (is_ordering(test) && test.form != Form::Result) {
        // A test of the sign may stand for an unsigned `x > INT_MAX`.
        const bool tests_sign = test.form == Form::WithConstant && test.constant == 0 &&
                                (test.is(Condition::Less) || test.is(Condition::Minus));
        const bool is_near = test.form == Form::WithVariable ||
                             (bound ? test.distance_to(*bound) >= -1 && test.distance_to(*bound) <= 2 : !tests_sign);
        return is_near ? std::optional(is_below(test.condition)) : std::nullopt;
    }
    if (test.is(Condition::Minus) && bound == -1) {
        return test.condition == Condition::Minus;
    }
    if (!test.is(Condition::Equal) || !bound) {
        return std::nullopt;
    }
    const lifted::Operand& mask = test.setter.right;
    // Only the top bit of a byte can be a sign. Bit 0 may be a lane of a vector comparison, which has either polarity.
    if (*bound == -1 && test.setter.kind == Kind::And && mask.is_constant() && std::has_single_bit(mask.value) &&
        std::bit_width(mask.value) % 8 == 0) {
        return test.condition == Condition::NotEqual;
    }
    // An unsigned `x > 0` is `x != 0`, and `x > 255` may be `x >> 8 != 0`.
    const bool tests_for_zero = test.form == Form::WithConstant ? *bound == 0 && test.constant == 0
                                                                : *bound > 0 && test.setter.kind == Kind::ShiftRight;
    return tests_for_zero ? std::optional(test.condition == Condition::Equal) : std::nullopt;
}

} // namespace

std::optional<bool> polarity_of(const MachineGraph& machine, std::uint32_t index, const SourceComparison& written) {
    const Relation relation = written.relation;
    const std::optional<MachineTest> test =
        relation != Relation::Unknown && relation != Relation::Switch ? find_test(machine, index) : std::nullopt;
    if (!test) {
        return std::nullopt;
    }
    if (const std::uint32_t set = comparison_behind(machine, *test, written); set != no_index) {
        const std::optional<bool> polarity = polarity_of(machine, set, written);
        const bool is_inverse = machine.operation(set).right == lifted::Operand::constant(1);
        return polarity ? std::optional((*polarity == (test->condition == Condition::NotEqual)) != is_inverse)
                        : std::nullopt;
    }
    if (relation == Relation::Equal || relation == Relation::NotEqual) {
        const std::optional<bool> equal = means_equal(*test, written);
        const bool is_negated = written.constant == 0 && tests_negation(machine, *test);
        if (!equal || (is_negated && written.subject.find('^') != std::string::npos)) {
            return std::nullopt;
        }
        return (*equal == (relation == Relation::Equal)) != is_negated;
    }
    if (written.is_with_constant && test->form != Form::Floats) {
        const std::optional<bool> below = means_below(*test, written);
        const bool wants_below = relation == Relation::Less || relation == Relation::LessOrEqual;
        return below ? std::optional(*below == wants_below) : std::nullopt;
    }
    // Between integers, an optimiser loses strictness in a minimum, a maximum or a loop's test.
    const bool keeps_strictness =
        test->form == Form::Floats || (test->form == Form::WithVariable && !machine.optimised &&
                                       !written.may_lose_strictness && !may_compare_constant(machine, *test));
    if (!is_ordering(*test) || !keeps_strictness) {
        return std::nullopt;
    }
    return is_strict(test->condition) == (relation == Relation::Less || relation == Relation::Greater);
}

std::optional<bool> polarity_in(const MachineGraph& machine, std::span<const SourceComparison> comparisons,
                                const CopyEvidence& copy, std::uint32_t index, std::uint32_t node) {
    if (copy.nodes[node].shares_place) {
        return std::nullopt;
    }
    if (copy.language == Language::Rust && !copy.optimised) {
        const SourceComparison& written = comparisons[node];
        const std::optional<bool> if_set =
            written.is_implicit ? std::optional(written.relation == Relation::NotEqual) : written.if_flag_is_set;
        if (const std::optional<bool> is_set = if_set ? means_bool_is_set(machine, index) : std::nullopt) {
            return *is_set == *if_set;
        }
    }
    if (const std::optional<bool> if_set = comparisons[node].if_flag_is_set; if_set && !copy.optimised) {
        return polarity_of(machine, index,
                           {.relation = *if_set ? Relation::NotEqual : Relation::Equal,
                            .constant = 0,
                            .is_with_constant = true,
                            .is_implicit = true});
    }
    const bool is_opaque = comparisons[node].constant == 0 &&
                           comparisons[node].relation <= SourceComparison::Relation::NotEqual &&
                           copy.nodes[node].has_inlined;
    return is_opaque ? std::nullopt : polarity_of(machine, index, comparisons[node]);
}

std::optional<bool> overcounted_outcome(const MachineGraph& machine, std::uint32_t index,
                                        const SourceComparison& written) {
    const std::optional<std::int64_t> bound = written.relation > Relation::NotEqual ? bound_of(written) : std::nullopt;
    const std::optional<MachineTest> test = bound ? find_test(machine, index) : std::nullopt;
    if (!test || test->form != Form::WithConstant || !is_ordering(*test)) {
        return std::nullopt;
    }
    const bool excludes_constant = is_below(test->condition) == is_strict(test->condition);
    const std::int64_t shift = test->distance_to(*bound) - (excludes_constant ? 1 : 0);
    const bool wants_below = written.relation == Relation::Less || written.relation == Relation::LessOrEqual;
    return shift != 0 ? std::optional((shift > 0) == wants_below) : std::nullopt;
}

bool compares_otherwise(const MachineGraph& machine, std::uint32_t index, const SourceComparison& written) {
    const std::optional<MachineTest> test =
        written.relation != Relation::Unknown ? find_test(machine, index) : std::nullopt;
    if (!test || test->form == Form::Floats) {
        return false;
    }
    const bool tests_mask =
        test->form == Form::Result && test->setter.kind == Kind::And && test->setter.right.is_constant();
    if (tests_mask && !written.masks) {
        // Bit 0 may hold a Boolean, and the top bit is a sign.
        return test->setter.right.value != 1 && !polarity_of(machine, index, written).has_value();
    }
    if (!written.is_with_constant) {
        return test->form == Form::WithConstant;
    }
    constexpr std::int64_t greatest_immediate = 255;
    const bool is_small = written.constant && *written.constant >= 0 && *written.constant <= greatest_immediate;
    return test->form == Form::WithVariable ? is_small
                                            : written.constant && test->form == Form::WithConstant && !written.masks &&
                                                  !polarity_of(machine, index, written).has_value();
}

bool combines_values(const MachineGraph& machine, std::uint32_t index) {
    const std::optional<MachineTest> test = find_test(machine, index);
    if (!test) {
        return false;
    }
    const auto combines = [](const Operation& operation) {
        return (operation.kind == Kind::Or || operation.kind == Kind::And) && operation.right.is_register() &&
               operation.left != operation.right;
    };
    if (test->setter.condition != Condition::Always && !test->setter.tests_own_result) {
        return true;
    }
    constexpr std::uint32_t longest_look_back = 4;
    for (std::uint32_t at = test->index; test->index - at < longest_look_back && machine.is_only_fallen_into(at) &&
                                         test->form == Form::WithConstant && !machine.is_anchor(at - 1);) {
        if (const Operation& before = machine.operation(--at); before.destination == test->setter.left) {
            return combines(before);
        }
    }
    return combines(test->setter);
}

} // namespace emucov
