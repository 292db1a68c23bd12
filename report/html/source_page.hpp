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
    void append_copies(std::string& data, const Line& line);

    const Model& model_;
    Disassembler disassembler_;
    CopyNamer namer_;
};

} // namespace emucov
