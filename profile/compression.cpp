#include "profile/compression.hpp"

#include "support/error.hpp"

#include <zstd.h>

#include <memory>

namespace emucov {
namespace {

constexpr std::size_t largest_text = std::size_t{1} << 30;

/// Counts shrink to a fifth or so. A frame that claims far more is refused before anything is allocated for it.
constexpr std::size_t largest_ratio = 1000;

std::size_t checked(std::size_t result) {
    if (ZSTD_isError(result) != 0) {
        fail("it is damaged ({})", ZSTD_getErrorName(result));
    }
    return result;
}

} // namespace

std::string compress(std::string_view text) {
    if (text.size() > largest_text) {
        fail("the profile is past the limit of {} MiB of text", largest_text >> 20);
    }
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    std::string frame(ZSTD_compressBound(text.size()), '\0');
    frame.resize(checked(ZSTD_compress2(context.get(), frame.data(), frame.size(), text.data(), text.size())));
    return frame;
}

std::string decompress(std::string_view frame) {
    const unsigned long long size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (size == ZSTD_CONTENTSIZE_ERROR || size == ZSTD_CONTENTSIZE_UNKNOWN) {
        fail("it is damaged, or not an emucov profile");
    }
    if (size > largest_text || size / largest_ratio > frame.size()) {
        fail("it is damaged (it claims to hold {} bytes)", size);
    }
    std::string text(size, '\0');
    text.resize(checked(ZSTD_decompress(text.data(), text.size(), frame.data(), frame.size())));
    return text;
}

} // namespace emucov
