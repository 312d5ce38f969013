kernel void reciprocal_root(global const float *x, global float *y) {
  y[get_global_id(0)] = rsqrt(x[get_global_id(0)]);
}
