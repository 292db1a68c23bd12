#pragma once

#include "loader/debug_info.hpp"
#include "report/model.hpp"
#include "report/model/function_code.hpp"
#include "targets/decoder.hpp"
#include "targets/lifter.hpp"

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// Addresses that become one routine.
struct CodeSpan {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::string symbol; ///< Empty if it has none.
    bool stub = false;
};

/// Divides a binary into routines and decodes them. Every instruction that ran is in exactly one span, whether or not
/// the file calls it code.
class CodeLayout {
public:
    /// `symbols` and `info` may be null. `call_targets` is sorted, and divides code that has no symbols.
    CodeLayout(const Binary& binary, const ElfFile* symbols, const DebugInfo* info, const Module& module,
               const std::vector<std::uint64_t>& call_targets);

    /// By address, without overlaps.
    [[nodiscard]] const std::vector<CodeSpan>& spans() const { return spans_; }
    [[nodiscard]] bool ran(const CodeSpan& span) const;
    void decode(const CodeSpan& span, FunctionCode& code) const;
    /// The symbol of the function that a call to this address ends up in, through the PLT or a veneer; may be empty.
    [[nodiscard]] std::string_view callee_at(std::uint64_t address) const;
    /// The same for an indirect call or jump, if it goes through the GOT as with -fno-plt.
    [[nodiscard]] std::string_view callee_through_got(const FunctionCode& code, std::uint32_t index) const;
    /// Where the code at an address goes, if it does nothing but jump.
    [[nodiscard]] std::optional<std::uint64_t> forwards_to(std::uint64_t address) const;

    /// What an instruction computes. A load from a literal pool is a move of that constant.
    [[nodiscard]] lifted::Operation lift(const FunctionCode& code, std::uint32_t index) const;

    [[nodiscard]] Decoder& decoder() const { return *decoder_; }

private:
    struct PltEntry {
        std::uint64_t jump = 0; ///< The address of its indirect jump.
        std::string_view symbol;
    };

    void end_at_described_functions(const DebugInfo& info, std::vector<CodeSpan>& spans);
    std::vector<CodeSpan> named_spans(const DebugInfo* info);
    /// The ranges of instructions that overlap a span.
    [[nodiscard]] std::vector<CodeRange> code_in(const CodeSpan& span) const;
    void find_plt_entries();
    void add_divided(const CodeSpan& whole, const std::vector<std::uint64_t>& call_targets);

    const Binary& binary_;
    const ElfFile* symbols_;
    const Module& module_;
    std::unique_ptr<Decoder> decoder_;
    std::vector<CodeRange> ranges_;
    std::vector<CodeSpan> spans_;
    std::vector<PltEntry> plt_;
    const Section* got_ = nullptr;
    std::map<std::uint64_t, std::string_view> imports_; ///< By slot.
    std::map<std::uint64_t, std::uint64_t> got_addends_;
};

} // namespace emucov
