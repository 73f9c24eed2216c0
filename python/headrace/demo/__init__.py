"""`headrace demo` trains a classifier on Fashion-MNIST, through the loss of a worker."""
