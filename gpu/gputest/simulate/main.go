// Simulate runs a command on the simulated GPU:
//
//	go run ./gpu/gputest/simulate [-cuda 12] bin/gputrain train --device gpu DATA MODEL
package main

import (
	"errors"
	"flag"
	"log"
	"os"
	"os/exec"

	"gputrain/gpu/gputest"
)

func main() {
	log.SetFlags(0)
	major := flag.Int("cuda", 13, "the major `version` of CUDA to stand in for: 12 or 13")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: simulate [-cuda VERSION] COMMAND...")
	}
	variables, err := gputest.Environment(*major)
	if err != nil {
		log.Fatal(err)
	}
	command := exec.Command(flag.Arg(0), flag.Args()[1:]...)
	command.Env, command.Stdin, command.Stdout, command.Stderr = append(os.Environ(), variables...), os.Stdin, os.Stdout, os.Stderr
	err = command.Run()
	if exit, ended := errors.AsType[*exec.ExitError](err); ended {
		os.Exit(exit.ExitCode())
	} else if err != nil {
		log.Fatal(err)
	}
}
