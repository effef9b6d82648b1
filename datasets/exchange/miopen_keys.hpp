// The three forms in which MIOpen's databases name a convolution.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "foretune/value.hpp"

namespace foretune {

/// A problem, or why the key is of no use.
using MiopenKey = std::variant<Record, std::string>;

/// The columns of the SQLite form's table `config`. Joined by x, in this order, they are a key of the current text
/// form.
inline constexpr const char* miopen_columns =
    "spatial_dim, in_channels, in_h, in_w, in_d, fil_h, fil_w, fil_d, out_channels, batchsize, pad_h, pad_w, pad_d, "
    "conv_stride_h, conv_stride_w, conv_stride_d, dilation_h, dilation_w, dilation_d, bias, group_count, layout, "
    "data_type, direction";

MiopenKey miopen_key(std::span<const std::string_view> columns);
/// Either text form.
MiopenKey miopen_key(std::string_view text);

}  // namespace foretune
