package loop

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyACycleThatMakesNoProgressIsUnhealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Loop
		time.Sleep(24 * time.Hour)
		for range 3 {
			if err := l.Alive(t.Context()); err != nil {
				t.Fatal(err)
			}
			l.step()
			time.Sleep(stuckAfter - time.Second)
		}
		if time.Sleep(time.Minute); l.Alive(t.Context()) == nil {
			t.Error("a stuck cycle is called alive")
		}
	})
}
