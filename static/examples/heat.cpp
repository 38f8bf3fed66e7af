#include <poplar/Vertex.hpp>
using namespace poplar;

// `now` has a halo of one all round, so its
// rows and columns are one on from `next`'s.
struct Spread : MultiVertex {
  Vector<Input<Vector<float>>> now;
  Vector<Output<Vector<float>>> next;
  float rate;

  void spreadRow(int r) {
    for (int c = 1; c <= next[0].size(); ++c) {
      const float here = now[r][c];
      float flow = now[r - 1][c] + now[r + 1][c];
      flow += now[r][c - 1] + now[r][c + 1];
      flow -= 4 * here;
      next[r - 1][c - 1] = here + rate * flow;
    }
  }

  void compute(unsigned worker) {
    const int rows = next.size();
    const int step = numWorkers();
    for (int r = worker; r < rows; r += step)
      spreadRow(r + 1);
  }
};
