package main

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"example.com/plugin/bannedimages"
	"example.com/plugin/keepleaders"
	"example.com/plugin/oldnodes"
	"github.com/evenkeel-io/descheduler/pkg/framework/frameworktest"
)

func TestPodsLeaveAnOldNodeWhileAYoungOneHasRoom(t *testing.T) {
	c := frameworktest.NewCluster("old", "older")
	c.AddNode("young").CreationTimestamp = metav1.NewTime(c.Time)
	c.AddReplicas("web", []string{"old", "old"}, frameworktest.Requesting("6", "1Gi"))

	result := c.Run(t, oldnodes.Plugin, "maxAge: 12h")
	result.WantMoved(t, "web-0")
	result.WantStay(t, "web-1", "NoYoungNode")
}

func TestALeaderStaysWhoeverPicksIt(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddReplicas("db", []string{"a", "b"})[0].Labels["role"] = "leader"

	result := c.Run(t, keepleaders.Plugin, "", frameworktest.ProposeAll)
	result.WantMoved(t, "db-1")
	result.WantStay(t, "db-0", "Leader")
}

func TestAPluginInUpstreamsStyleObeysANativeFilter(t *testing.T) {
	c := frameworktest.NewCluster("a", "b")
	c.AddPod("sound", "a")
	c.AddPod("follower", "a").Spec.Containers[0].Image = "db:1.0"
	c.AddPod("leader", "b", frameworktest.Labelled("role", "leader")).Spec.Containers[0].Image = "db:1.0"

	c.Run(t, bannedimages.Plugin, `images: ["db:1.0"]`, keepleaders.Plugin).WantMoved(t, "follower")
}
