"""Feedforward networks: the multilayer perceptron, threshold units and the reward network."""
