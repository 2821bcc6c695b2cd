"""What the stages share for training and evaluation. Only `loop`, `recipe` and `export` need torch."""
