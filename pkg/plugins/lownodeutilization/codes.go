package lownodeutilization

import "github.com/evenkeel-io/descheduler/pkg/cluster"

// Reasons that concern the whole plan or a node.
const (
	codeLoadUnknown     cluster.Code = "LoadUnknown"
	codeLoadNote        cluster.Code = "LoadNote"
	codeNoPressure      cluster.Code = "NoPressure"
	codeSustainSkipped  cluster.Code = "SustainSkipped"
	codeNoHistory       cluster.Code = "NoHistory"
	codeAwaitsHistory   cluster.Code = "AwaitsHistory"
	codeContention      cluster.Code = "Contention"
	codeUsuallyCool     cluster.Code = "UsuallyCool"
	codeNotSustained    cluster.Code = "NotSustained"
	codeSettling        cluster.Code = "Settling"
	codeTooFewColdNodes cluster.Code = "TooFewColdNodes"
)

// Reasons that concern a pod, or a pod and a destination.
const (
	codeNoReading    cluster.Code = "NoReading"
	codeGainTooSmall cluster.Code = "GainTooSmall"
	codeNoColdNode   cluster.Code = "NoColdNode"
	codeOutOfMemory  cluster.Code = "OutOfMemory"
	codeNotCold      cluster.Code = "NotCold"
)
