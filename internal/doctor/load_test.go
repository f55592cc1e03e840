package doctor_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

func TestEachWayInWhichSeriesGoMissingIsNamedWithItsFix(t *testing.T) {
	for want, fault := range map[string]func(*patient){
		"WARN.*no series of KubeVirt.*\n.*serviceMonitorSelectorNilUsesHelmValues=false.*monitorAccount": func(p *patient) {
			p.load.VMs, p.load.Pods["default/"+p.vm.Pod.Name] = nil, cluster.PodLoad{}
		},
		"Fix: on OpenShift, first .*collection profile minimal.*psi=1": func(p *patient) {
			for name := range p.load.Nodes {
				p.load.Nodes[name] = cluster.NodeLoad{NoPressure: true}
			}
		},
		"FAIL.*no answer.*\n.*NetworkPolicy":           func(p *patient) { p.load.Error = "no answer within 30s" },
		"ok .*load of 3 nodes\n *- they are read over": func(p *patient) { p.load.Notes = []string{"they are read over 4m"} },
	} {
		p := newPatient(t)
		fault(p)
		if _, text := p.report(t, false); !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("%q is not in\n%s", want, text)
		}
	}
}

func TestTheCollectionProfileIsNotBlamedWhileSomeNodeHasPressure(t *testing.T) {
	p := newPatient(t)
	p.load.Nodes["b"] = cluster.NodeLoad{NoPressure: true}
	if _, text := p.report(t, false); !strings.Contains(text, "Fix: boot them with psi=1") {
		t.Error(text)
	}
}
