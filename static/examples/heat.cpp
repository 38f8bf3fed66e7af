#include <poplar/Vertex.hpp>
using namespace poplar;

// `now` is this tile's block with a halo of one all round,
// so now[r + 1][c + 1] is the place of next[r][c].
struct Spread : MultiVertex {
  Vector<Input<Vector<float>>> now;
  Vector<Output<Vector<float>>> next;
  float rate;

  void compute(unsigned worker) {
    for (unsigned r = worker; r < next.size(); r += numWorkers())
      for (unsigned c = 0; c < next[r].size(); ++c) {
        const float here = now[r + 1][c + 1];
        const float around = now[r][c + 1] + now[r + 2][c + 1]
                           + now[r + 1][c] + now[r + 1][c + 2];
        next[r][c] = here + rate * (around - 4 * here);
      }
  }
};
