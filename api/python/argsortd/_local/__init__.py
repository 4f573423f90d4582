"""The back end that sorts in this process, through libargsortd."""
