"""The paper's two stages, CycleGAN and FCRN, and the rows that compare them."""
