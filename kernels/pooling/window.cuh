// The host and the device both read this.
#pragma once

struct PoolingWindow {
  int h, w, out_h, out_w;
  int r, s, stride_h, stride_w, pad_h, pad_w;
};
