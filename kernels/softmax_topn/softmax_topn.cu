// One pass over the logits keeps a running maximum and sum (Milakov and Gimelshein's online softmax), and notes each
// cell's largest logit. The n best logits can only lie in the n best cells, so one block then looks at those again.
// No order of the logits makes either step slow.
//
// A sentence's blocks share its jobs: one slice of one beam each. They leave their notes with the first block of their
// cluster, or in the workspace for the block that ends last.
#include "kernels/device/cluster.cuh"
#include "kernels/device/last_block.cuh"
#include "kernels/softmax_topn/rows.cuh"
#include "kernels/softmax_topn/select.cuh"

enum Reduce { none, cluster, workspace };
constexpr int warps = THREADS / 32;
constexpr int max_beams = 64;

struct Slicing {
  int slices, slice_cells, blocks;
};

// Each of eight neighbouring lanes has UNROLL values. Lane i gets the largest of everyone's value i % UNROLL.
DEVICE float largest_across_cell(float (&values)[UNROLL]) {
#pragma unroll
  for (int bit = 4; bit >= 1; bit /= 2) {
    const bool upper = threadIdx.x & bit;
#pragma unroll
    for (int i = 0; i < smaller(bit, UNROLL); ++i) {
      const float& twin = values[bit < UNROLL ? i + bit : i];
      values[i] = fmaxf(upper ? twin : values[i], __shfl_xor_sync(~0U, upper ? values[i] : twin, bit));
    }
  }
  return values[0];
}

// A cell that lies past the row's end is noted as NaN.
DEVICE Normaliser scan(const Row& row, int first_cell, int end_cell, float* maxima) {
  const int lane = threadIdx.x % 32;
  Normaliser running = Normaliser::empty();
  for (int cell = first_cell + threadIdx.x / 32 * 4 * UNROLL; cell < end_cell; cell += warps * 4 * UNROLL) {
    const int first = cell * cell_size + lane * vector_size;
    Logits logits[UNROLL];
    if (row.holds(cell * cell_size, 4 * UNROLL * cell_size)) {
#pragma unroll
      for (int i = 0; i < UNROLL; ++i) logits[i] = load_vector<vector_size, true>(row.base + first + 4 * i * cell_size);
    } else {
      row.load_edge(logits, first);
    }
    float largest[UNROLL];
    float of_all = minus_infinity();
#pragma unroll
    for (int i = 0; i < UNROLL; ++i) of_all = fmaxf(of_all, largest[i] = largest_of(logits[i]));
    running.raise_to(of_all);
    float sums[2] = {};
#pragma unroll
    for (int i = 0; i < UNROLL * vector_size; ++i)
      sums[i % 2] += running.weight(logits[i / vector_size][i % vector_size]);
    running.sum += sums[0] + sums[1];

    const float of_cell = largest_across_cell(largest);
    const int own = cell + 4 * (lane % 8) + lane / 8;
    if (lane % 8 < UNROLL && own < end_cell) maxima[own] = own * cell_size < row.end ? of_cell : __uint_as_float(~0U);
  }
  return running;
}

// Turns a logit into the hypothesis's score plus its log-probability.
struct Scoring {
  float largest, offset;

  DEVICE float operator()(float logit) const { return logit - largest + offset; }
  // With one beam the logits themselves order the results, and no rounding can make ties of them.
  DEVICE float for_order(float logit) const { return fmaxf(BEAM_SEARCH ? (*this)(logit) : logit, minus_infinity()); }
};

struct Shared {
  Selector<THREADS> selector;
  KeyList cells;
  KeyList candidates;
  Normaliser of_warp[warps];
  Scoring scoring[BEAM_SEARCH ? max_beams : 1];
};

DEVICE void choose(Shared& shared, const Shape& shape, const Element* logits, int sentence, const float* maxima,
                   float* values, int* indices) {
  const int beams = BEAM_SEARCH ? shape.beams : 1;
  // A cell takes its last position, so that it never ranks above its best logit.
  const auto each_cell = [&](auto visit) {
    for (int beam = 0; beam < beams; ++beam) {
      const Scoring scoring = BEAM_SEARCH ? shared.scoring[beam] : Scoring{};
#pragma unroll 4
      for (int cell = beam * shape.cells + threadIdx.x; cell < (beam + 1) * shape.cells; cell += THREADS) {
        const float largest = maxima[cell];
        visit(largest == largest ? key_of(scoring.for_order(largest), cell * cell_size + cell_size - 1) : 0);
      }
    }
  };
  Key floor = 1;
  if (2 * shape.n <= THREADS) {  // each thread's best cell gives a close bound for little work
    Key best = 0;
    each_cell([&](Key key) { best = max(best, key); });
    floor = shared.selector.threshold([&](auto visit) { visit(best); }, floor, shape.n);
  } else {
    floor = shared.selector.threshold(each_cell, floor, shape.n);
  }
  shared.selector.gather(each_cell, floor, shape.n, shared.cells);

  const auto beam_at = [&](u32 position) { return BEAM_SEARCH ? position / cell_size / shape.cells : 0; };
  const auto each_logit = [&](auto visit) {
#pragma unroll 1
    for (int i = threadIdx.x; i < 8 * shared.cells.count; i += THREADS) {
      const u32 position = position_of(shared.cells.keys[i / 8]) - (cell_size - 1) + i % 8 * vector_size;
      const int beam = beam_at(position);
      const int first = position - beam * shape.cells * cell_size;
      const Row row(shape, logits, sentence, beam);
      const Logits loaded = row.load(first);
      const Scoring scoring = shared.scoring[beam];
      if (key_of(scoring.for_order(largest_of(loaded)), position) < floor) continue;
#pragma unroll
      for (int j = 0; j < vector_size; ++j)
        visit(row.holds(first + j, 1) ? key_of(scoring.for_order(loaded[j]), position + j) : 0);
    }
  };
  shared.selector.gather(each_logit, floor, shape.n, shared.candidates);

  shared.selector.rank(shared.candidates, shape.n, [&](int rank, Key key) {
    const int beam = beam_at(position_of(key));
    const float score = BEAM_SEARCH ? value_of(key) : shared.scoring[0](value_of(key));
    values[rank] = shape.log ? score : expf(score);
    indices[rank] = beam * (shape.vocabulary - shape.cells * cell_size) + position_of(key) -
                    Row(shape, logits, sentence, beam).shift;
  });
}

// A sentence's notes are a Normaliser for each job, then the cells' maxima. `note_words` counts both.
extern "C" __global__ void __launch_bounds__(THREADS, 1024 / THREADS)
    softmax_topn(const Element* logits, const float* scores, float* values, int* indices, float* all_notes,
                 u32* arrivals, const int note_words, const int notes_fit, const Slicing slicing, const Shape shape) {
  __shared__ Shared shared;
  extern __shared__ __align__(16) float own_notes[];
  const int lane = threadIdx.x % 32;
  const int sentence = REDUCE == none ? blockIdx.x : blockIdx.x / slicing.blocks;
  const int block = REDUCE == none ? 0 : blockIdx.x % slicing.blocks;
  const int jobs = shape.beams * slicing.slices;
  float* notes = REDUCE == workspace ? all_notes + static_cast<i64>(sentence) * note_words
                 : REDUCE == cluster ? in_block(own_notes, 0)
                                     : own_notes;
  if (threadIdx.x == 0) shared.cells.count = shared.candidates.count = 0;
  if (REDUCE == cluster) {  // the first block must have started before others write to it
    cluster_arrive();
    cluster_wait();
  }

  for (int job = block; job < jobs; job += slicing.blocks) {
    const int beam = BEAM_SEARCH ? job / slicing.slices : 0;
    const int first_cell = (job - beam * slicing.slices) * slicing.slice_cells;
    const Normaliser own =
        scan(Row(shape, logits, sentence, beam), first_cell, smaller(first_cell + slicing.slice_cells, shape.cells),
             notes + 2 * jobs + beam * shape.cells)
            .across_warp();
    if (job != block) __syncthreads();
    if (lane == 0) shared.of_warp[threadIdx.x / 32] = own;
    __syncthreads();
    if (threadIdx.x >= 32) continue;
    const Normaliser total = (lane < warps ? shared.of_warp[lane] : Normaliser::empty()).across_warp();
    if (lane == 0) reinterpret_cast<Normaliser*>(notes)[job] = total;
  }

  if (REDUCE == cluster) {
    cluster_sync();
    if (block != 0) return;
    notes = own_notes;
  } else if (REDUCE == workspace) {
    if (!arrives_last(arrivals + sentence, slicing.blocks)) return;
    if (notes_fit) {
#pragma unroll 4
      for (int i = threadIdx.x; i < note_words / 4; i += THREADS)
        reinterpret_cast<float4*>(own_notes)[i] = __ldcg(reinterpret_cast<const float4*>(notes) + i);
      notes = own_notes;
      __syncthreads();
    }
  } else if (BEAM_SEARCH) {
    __syncthreads();
  }

  for (int beam = threadIdx.x / 32; beam < shape.beams; beam += warps) {
    __syncwarp();
    Normaliser total = Normaliser::empty();
    for (int slice = lane; slice < slicing.slices; slice += 32)
      total.add(reinterpret_cast<const Normaliser*>(notes)[beam * slicing.slices + slice]);
    total = total.across_warp();
    const float score = scores != nullptr ? scores[static_cast<i64>(sentence) * shape.beams + beam] : 0;
    if (lane == 0) shared.scoring[beam] = {total.largest, total.sum == 0 ? minus_infinity() : score - logf(total.sum)};
  }
  if (BEAM_SEARCH) __syncthreads();
  choose(shared, shape, logits, sentence, notes + 2 * jobs, values + static_cast<i64>(sentence) * shape.n,
         indices + static_cast<i64>(sentence) * shape.n);
}
