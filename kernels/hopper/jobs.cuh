// The loop of a persistent block over its jobs, whose stages are structs of tiles.
#pragma once

#include "kernels/hopper/consumer.cuh"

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
//
// A small launch spends much of its time fetching its code from memory. So a `Work` may also have `rehearsal()`: a job
// with no rows in the result. Consumers store that while their first stage is on its way, which fetches the epilogue.
template <typename Work>
DEVICE void consume_jobs(const Work& work, Consumer& consumer) {
  constexpr bool rehearses = requires { work.rehearsal(); };
  for (int index = first_job() - (rehearses ? job_stride() : 0); index < work.count(); index += job_stride()) {
    const bool is_real = !rehearses || index >= 0;
    auto job = work.job(is_real ? index : 0);
    if constexpr (rehearses) job = is_real ? job : work.rehearsal();
    if (is_real && !consumer.takes(job)) continue;
    consumer.start([&](int column) { return work.first_sum(job, column); });
    if (is_real) {
      consumer.multiply(job.steps, index == first_job(), index + job_stride() >= work.count(), [&](const char* stage) {
        work.multiply(consumer, *reinterpret_cast<const typename Work::Stage*>(stage));
      });
    }
    if (!work.is_whole()) return work.store_part(consumer, job);
    work.store(consumer, job);
  }
}

// Until the barriers of the block, and of its twin, can be used.
DEVICE void wait_for_ring() {
  sync_among(15, threads);
  if (team != twins) return;
  cluster_arrive();
  cluster_wait();
}

// Every block has a job. The producer works out its first while the consumers set up the barriers. With the branches in
// this order, the compiler puts the producer's code first, among the lines that are fetched at once.
template <typename Work>
DEVICE void run_jobs(const Work& work, char* shared, int stages) {
  const Ring ring{shared, stages, sizeof(typename Work::Stage)};
  const int warp = warp_index();
  if (warp < 4 * consumers) {
    ring.initialise(4 * consumers, 4 * sharers * (team == twins ? 2 : 1));
    wait_for_ring();
    if constexpr (trades_registers) raise_registers_to<232>();
    Consumer consumer(ring.held_in_registers(), consumers == 1 ? 0 : warp / 4);
    consume_jobs(work, consumer);
    if (team == twins || work.is_split_in_cluster()) {  // shared memory must outlive the other blocks' use of it
      cluster_arrive();
      cluster_wait();
    }
  } else {
    if constexpr (trades_registers) lower_registers_to<40>();
    auto job = work.job(first_job());
    wait_for_ring();
    if ((trades_registers && warp != 4 * consumers) || !is_elected()) return;
    RingPosition position;
    for (int index = first_job();;) {
      work.load(job, ring, position);
      if ((index += job_stride()) >= work.count()) return;
      job = work.job(index);
    }
  }
}
