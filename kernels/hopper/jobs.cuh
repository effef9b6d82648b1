// The loop of a persistent block over its jobs, whose stages are structs of tiles.
#pragma once

#include "kernels/device/tile.cuh"
#include "kernels/hopper/consumer.cuh"

template <typename Stage>
struct ClaimedStage {
  const Stage& stage;
  Barrier full;
};

// For the producer: waits until the ring's next stage is free, and says how much will arrive in it.
template <typename Stage>
DEVICE ClaimedStage<Stage> claim(const Ring& ring, RingPosition& position, int bytes = sizeof(Stage)) {
  const Stage& next = *reinterpret_cast<const Stage*>(ring.stage(position.index));
  return {next, ring.claim(position, bytes).full};
}

// The `wgmma` operand for sixteen positions of a tile's depth. With Major::side, it goes on in the tiles that follow.
template <Major Order, int Rows, int Columns>
DEVICE u64 operand_of(const Tile<Rows, Columns>& tile, int depth) {
  return operand_at<2 * Columns>(tile.address(), sizeof tile) + depth * (Order == Major::depth ? 1 : Columns) / 8;
}

// A `Work` has these members:
//
//   count()                      the number of jobs in the grid
//   job(index)                   a TileJob, or a type derived from it
//   is_whole()                   whether a job covers the whole depth; if not, a block has only one
//   is_split_in_cluster()        whether the parts of the depth are one cluster
//   load(job, ring, position)    for the producer: claims and fills a stage for each of the job's steps
//   first_sum(job, column)       what the sums of one of the tile's columns start at
//   multiply(consumer, stage)    issues and commits the products of one `Work::Stage`
//   store(consumer, job)         stores a whole job's sums
//   store_part(consumer, job)    stores those of a part
template <typename Work>
DEVICE void run_jobs(const Work& work, char* shared, int stages) {
  using Stage = typename Work::Stage;
  const Ring ring{shared, stages, sizeof(Stage)};
  const auto produce = [&] {
    RingPosition position;
    for (int index = first_job(); index < work.count(); index += job_stride())
      work.load(work.job(index), ring, position);
  };
  run_roles(ring, work.is_split_in_cluster(), produce, [&](Consumer& consumer) {
    for (int index = first_job(); index < work.count(); index += job_stride()) {
      const auto job = work.job(index);
      if (!consumer.takes(job)) continue;
      consumer.start([&](int column) { return work.first_sum(job, column); });
      consumer.multiply(job.steps, index == first_job(), index + job_stride() >= work.count(),
                        [&](const char* stage) { work.multiply(consumer, *reinterpret_cast<const Stage*>(stage)); });
      if (!work.is_whole()) return work.store_part(consumer, job);
      work.store(consumer, job);
    }
  });
}
