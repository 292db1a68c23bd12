#include "report/model/layout.hpp"

#include "loader/elf_bytes.hpp"
#include "loader/elf_functions.hpp"
#include "loader/imports.hpp"
#include "report/model/disassembler.hpp"
#include "report/model/inline_data.hpp"
#include "targets/target.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace emucov {
namespace {

constexpr std::uint64_t no_address = std::numeric_limits<std::uint64_t>::max();

/// ElfFile::functions has each PLT section under the section's name.
bool is_plt(const CodeSpan& span) {
    return span.stub && span.symbol.starts_with('.');
}

} // namespace

CodeLayout::CodeLayout(const Binary& binary, const ElfFile* symbols, const DebugInfo* info, const Module& module,
                       const std::vector<std::uint64_t>& call_targets)
    : binary_(binary), symbols_(symbols), module_(module), decoder_(binary.target->make_decoder(*binary.cpu)) {
    if (symbols != nullptr) {
        ranges_ = symbols->code_ranges();
        find_plt_entries();
        got_ = binary.elf->find_section(".got");
        imports_ = got_symbols(*binary.elf);
        got_addends_ = got_addends(*binary.elf);
    }
    std::uint64_t position = 0;
    for (CodeSpan& span : named_spans(info)) {
        add_divided({.begin = position, .end = span.begin}, call_targets);
        position = span.end;
        if (is_plt(span)) {
            add_divided(span, call_targets);
        } else {
            spans_.push_back(std::move(span));
        }
    }
    add_divided({.begin = position, .end = no_address}, call_targets);
}

/// A symbol without a size, such as `_start`, seems to reach to the next symbol. It ends where a function begins that
/// only the DWARF knows.
void CodeLayout::end_at_described_functions(const DebugInfo& info, std::vector<CodeSpan>& spans) {
    for (CodeSpan& span : spans) {
        const auto body = std::ranges::upper_bound(info.bodies, span.begin, {}, &CopyRange::begin);
        if (body == info.bodies.end() || body->begin >= span.end ||
            info.units[info.compiled[body->copy].unit].assembly ||
            info.compiled_at(span.begin) == &info.compiled[body->copy]) {
            continue;
        }
        const auto range = std::ranges::upper_bound(ranges_, span.begin, {}, &CodeRange::end);
        if (range != ranges_.end() && range->unmarked && range->begin == span.begin) {
            span.end = range->end = body->begin;
        }
    }
}

std::vector<CodeSpan> CodeLayout::named_spans(const DebugInfo* info) {
    std::vector<CodeSpan> spans;
    if (symbols_ == nullptr) {
        return spans;
    }
    for (const Symbol& function : symbols_->functions()) {
        spans.push_back({function.address, function.address + function.size, std::string(function.name),
                         symbols_->is_stub(function.address)});
    }
    // `strip -x` and `ld -x` remove the symbols of static functions, but leave their DWARF.
    if (info != nullptr) {
        end_at_described_functions(*info, spans);
    }
    const std::size_t with_symbols = spans.size();
    std::vector<CodeRange> more_code;
    for (const CopyRange& body : info != nullptr ? std::span(info->bodies) : std::span<const CopyRange>()) {
        const auto known = std::span(spans).first(with_symbols);
        const auto next = std::ranges::upper_bound(known, body.begin, {}, &CodeSpan::end);
        if (next != known.end() && next->begin < body.end) {
            continue;
        }
        const DebugFunction& function = info->functions[info->compiled[body.copy].body().function];
        spans.push_back({body.begin, body.end, std::string(function.symbol())});
        const auto range = std::ranges::upper_bound(ranges_, body.begin, {}, &CodeRange::end);
        if (range == ranges_.end() || range->begin >= body.end) {
            const bool thumb = range != ranges_.end() ? range->thumb : !ranges_.empty() && ranges_.back().thumb;
            more_code.push_back({.begin = body.begin, .end = body.end, .thumb = thumb, .unmarked = true});
        }
    }
    if (spans.size() != with_symbols) {
        ranges_.insert(ranges_.end(), more_code.begin(), more_code.end());
        std::ranges::sort(ranges_, {}, &CodeRange::begin);
        std::ranges::sort(spans, {}, &CodeSpan::begin);
    }
    return spans;
}

/// On every architecture each entry has one indirect jump, and so has the header that ".plt" starts with.
void CodeLayout::find_plt_entries() {
    const Section* headless = binary_.elf->find_section(".plt.sec");
    const Section* section = headless != nullptr ? headless : binary_.elf->find_section(".plt");
    if (section == nullptr) {
        return;
    }
    std::vector<std::string_view> names = plt_symbols(*binary_.elf);
    if (headless == nullptr) {
        names.insert(names.begin(), "");
    }
    FunctionCode code;
    decode({.begin = section->address, .end = section->address + section->size}, code);
    for (const Instruction& instruction : code.instructions) {
        // ARM's entries may start with a Thumb `bx pc`.
        if (instruction.flow != Flow::Next && !instruction.target && !instruction.thumb) {
            plt_.push_back({instruction.address, plt_.size() < names.size() ? names[plt_.size()] : ""});
        }
    }
}

void CodeLayout::add_divided(const CodeSpan& whole, const std::vector<std::uint64_t>& call_targets) {
    auto target = std::ranges::upper_bound(call_targets, whole.begin);
    for (std::uint64_t begin = whole.begin; begin < whole.end;) {
        CodeSpan part{begin, target != call_targets.end() ? std::min(*target++, whole.end) : whole.end};
        part.stub = whole.stub;
        if (whole.stub) {
            const std::string_view callee = callee_at(begin);
            const bool is_first = begin == whole.begin && callee.empty();
            part.symbol =
                is_first ? whole.symbol : (callee.empty() ? fmt::format("{:#x}", begin) : std::string(callee)) + "@plt";
        }
        begin = part.end;
        const auto range = std::ranges::upper_bound(ranges_, part.begin, {}, &CodeRange::end);
        if (ran(part) || (range != ranges_.end() && range->begin < part.end)) {
            spans_.push_back(std::move(part));
        }
    }
}

bool CodeLayout::ran(const CodeSpan& span) const {
    const auto first = std::ranges::lower_bound(module_.instructions, span.begin, {}, &InstructionCount::address);
    return first != module_.instructions.end() && first->address < span.end;
}

std::vector<CodeRange> CodeLayout::code_in(const CodeSpan& span) const {
    const auto bytes_at = [this](std::uint64_t address) { return code_at(binary_, address); };
    // Naming a PLT entry would decode it, and no entry is a switch helper.
    const auto direct_callee = [this](std::uint64_t address) {
        return symbols_->is_stub(address) ? std::string_view() : callee_at(address);
    };
    std::vector<CodeRange> found;
    for (auto range = std::ranges::upper_bound(ranges_, span.begin, {}, &CodeRange::end);
         range != ranges_.end() && range->begin < span.end; ++range) {
        if (range->unmarked && range->begin >= span.begin && decoder_->keeps_data_in_code()) {
            std::ranges::copy(without_inline_data(*range, *decoder_, bytes_at, direct_callee),
                              std::back_inserter(found));
        } else {
            found.push_back(*range);
        }
    }
    return found;
}

void CodeLayout::decode(const CodeSpan& span, FunctionCode& code) const {
    code.layout = this;
    auto run = std::ranges::lower_bound(module_.instructions, span.begin, {}, &InstructionCount::address);
    const std::vector<CodeRange> ranges = code_in(span);
    auto range = ranges.begin();
    DecodeState state;
    for (std::uint64_t address = span.begin; address < span.end;) {
        while (range != ranges.end() && range->end <= address) {
            ++range;
        }
        const std::uint64_t next_run = run != module_.instructions.end() ? run->address : no_address;
        const std::uint64_t next_code = range != ranges.end() ? range->begin : no_address;
        const bool has_run = next_run == address;
        if (!has_run && next_code > address) {
            address = std::min(next_run, next_code);
            state = {};
            continue;
        }
        state.thumb = has_run ? run->thumb : range->thumb;
        const std::uint8_t it_state = state.it;
        const Bytes bytes = code_at(binary_, address);
        Instruction instruction{.address = address, .thumb = state.thumb};
        if (!bytes.empty()) {
            instruction = decoder_->decode(bytes, address, state);
        }
        if (has_run) {
            // Prefer the instruction boundaries in the profile to linear disassembly. A jump may land inside an
            // instruction, as when x86 code skips a `lock` prefix.
            instruction.size = std::max<std::uint8_t>(run->size, 1);
            code.instructions.push_back(instruction);
            code.steps.push_back({.count = run->count, .passes = run->passes, .it_state = it_state});
            ++run;
            address = std::max(address + 1, instruction.end());
            address = run != module_.instructions.end() ? std::min(address, run->address) : address;
        } else if (bytes.empty() || instruction.end() > std::min(next_run, range->end)) {
            address = std::min(next_run, range->end);
            state = {};
        } else {
            code.instructions.push_back(instruction);
            code.steps.push_back({.it_state = it_state});
            address = instruction.end();
        }
    }
}

lifted::Operation CodeLayout::lift(const FunctionCode& code, std::uint32_t index) const {
    const Instruction& instruction = code.instructions[index];
    const Bytes bytes = code_at(binary_, instruction.address);
    if (bytes.empty()) {
        return {.condition = lifted::Condition::Unknown};
    }
    DecodeState state{instruction.thumb, code.steps[index].it_state};
    InstructionText text;
    // The size of `instruction` comes from the profile, which may be damaged.
    const Instruction decoded = decoder_->decode(bytes, instruction.address, state, &text);
    lifted::Operation operation = lifted::lift(*binary_.target, instruction, text);
    const std::optional<Literal> literal = decoder_->literal_of(decoded, bytes);
    if (literal && literal->size == sizeof(std::uint32_t) && operation.kind == lifted::Operation::Kind::Move) {
        operation.left = lifted::Operand::constant(record_at<std::uint32_t>(code_at(binary_, literal->address), 0));
    }
    return operation;
}

std::optional<std::uint64_t> CodeLayout::forwards_to(std::uint64_t address) const {
    FunctionCode code;
    decode({.begin = address, .end = address + 2 * Instruction::longest_size}, code);
    // Skip a leading `bti` or `endbr64`.
    const auto work = std::ranges::find_if(code.instructions, [](const Instruction& each) {
        return each.kind != InstructionClass::System && each.kind != InstructionClass::Nop;
    });
    return work != code.instructions.end() && work->flow == Flow::Jump && !work->conditional ? work->target
                                                                                             : std::nullopt;
}

std::string_view CodeLayout::callee_at(std::uint64_t address) const {
    const Symbol* function = symbols_ != nullptr ? symbols_->function_at(address) : nullptr;
    if (function == nullptr) {
        return {};
    }
    if (!symbols_->is_stub(address)) {
        return function->address == address ? function->name.substr(0, function->name.find('@')) : "";
    }
    if (!function->name.starts_with('.')) {
        return veneer_target(function->name, binary_.target->toolchain);
    }
    // A function that is also called without the PLT has its entry here, and shares the slot.
    if (function->name == ".plt.got") {
        constexpr std::uint64_t longest_entry = 16;
        FunctionCode code;
        decode({.begin = address, .end = address + longest_entry}, code);
        const auto jump = std::ranges::find(code.instructions, Flow::Jump, &Instruction::flow);
        return jump != code.instructions.end() ? callee_through_got(code, jump - code.instructions.begin()) : "";
    }
    const auto entry = std::ranges::lower_bound(plt_, address, {}, &PltEntry::jump);
    return entry != plt_.end() && symbols_->function_at(entry->jump) == function ? entry->symbol : "";
}

std::string_view CodeLayout::callee_through_got(const FunctionCode& code, std::uint32_t index) const {
    if (got_ == nullptr) {
        return {};
    }
    const auto bytes_at = [this](std::uint64_t address) { return code_at(binary_, address); };
    const std::optional<std::uint64_t> slot = decoder_->slot_of(code.instructions, index, bytes_at);
    if (!slot || *slot - got_->address >= got_->size) {
        return {};
    }
    if (const auto imported = imports_.find(*slot); imported != imports_.end() && !imported->second.empty()) {
        return imported->second;
    }
    // The slot of a function in the same file holds its address already, or else its relocation does.
    const auto addend = got_addends_.find(*slot);
    const auto address =
        addend != got_addends_.end() ? addend->second : record_at<std::uint64_t>(binary_.elf->bytes_at(*slot), 0);
    return symbols_->is_stub(address) ? "" : callee_at(address);
}

} // namespace emucov
