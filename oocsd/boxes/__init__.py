"""Bump hunting after Hirose and Yukizane: decision trees whose columns a genetic algorithm chooses."""
