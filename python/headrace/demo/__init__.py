"""`python -m headrace.demo` trains a classifier on Fashion-MNIST, fed by Headrace."""
