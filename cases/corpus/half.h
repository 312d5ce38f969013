// Rounds through memory, as no optimiser removes that and every device has it.
float through_half(float value) {
  ushort bits;
  vstore_half(value, 0, (private half *)&bits);
  return vload_half(0, (private half *)&bits);
}
