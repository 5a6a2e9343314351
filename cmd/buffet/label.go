package main

type labelCommand struct{}
