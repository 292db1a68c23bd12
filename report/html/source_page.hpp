#pragma once

#include "report/analysis/listing.hpp"
#include "report/html/pages.hpp"
#include "report/model/disassembler.hpp"

namespace emucov {

/// Makes the page of each source file.
class SourcePages {
public:
    explicit SourcePages(const Model& model) : model_(model), disassembler_(model), namer_(model) {}

    Page page(const SourceFile& file);

private:
    void append_line(std::string& data, const SourceFile& file, const Line& line);
    void append_copy(std::string& data, std::span<const InstructionRef> copy, const Remarks& remarks);
    void append_target(std::string& data, InstructionRef ref);

    const Model& model_;
    Disassembler disassembler_;
    CopyNamer namer_;
};

} // namespace emucov
