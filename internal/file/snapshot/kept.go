package snapshot

import (
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/evenkeel-io/descheduler/internal/kinds"
	"github.com/evenkeel-io/descheduler/pkg/cluster"
)

// masks has the mask of each kind.
var masks = func() map[*kinds.Kind]fieldMask {
	all := map[*kinds.Kind]fieldMask{}
	for _, k := range kinds.All {
		all[k] = newFieldMask(k.Fields)
	}
	return all
}()

// keptOfOthers is for further kinds that no plugin declared. Nothing is known of what their other fields hold.
var keptOfOthers = newFieldMask("")

// keptAnnotations are keys, or with a final slash prefixes. Any other annotation may hold a whole manifest.
var keptAnnotations = []string{
	"descheduler.alpha.kubernetes.io/",
	"evenkeel.io/",
	"kubernetes.io/config.mirror",
	"kubernetes.io/config.source",
	"volume.beta.kubernetes.io/storage-class",
	"scheduler.alpha.kubernetes.io/node-selector",
	"openshift.io/node-selector",
	"kubevirt.io/domain",
	"kubevirt.io/evacuationMigration",
	"kubevirt.io/eviction-source",
	"kubevirt.io/migrationJobName",
	"kubevirt.io/workloadUpdateMigration",
}

// fieldMask is a tree of the keys to keep. A leaf keeps all that is under it.
type fieldMask map[string]fieldMask

func newFieldMask(paths string) fieldMask {
	root := fieldMask{}
	for path := range strings.FieldsSeq(kinds.CommonFields + " " + paths) {
		root.add(path)
	}
	return root
}

func (m fieldMask) add(path string) {
	if before, rest, ok := strings.Cut(path, "{"); ok {
		choices, after, _ := strings.Cut(rest, "}")
		for choice := range strings.SplitSeq(choices, ",") {
			m.add(before + choice + after)
		}
		return
	}
	for key := range strings.SplitSeq(path, ".") {
		if m[key] == nil {
			m[key] = fieldMask{}
		}
		m = m[key]
	}
}

// saneQuantity keeps out the likes of 1e999999999, which take minutes to parse.
var saneQuantity = regexp.MustCompile(`^[+-]?[0-9.]{1,40}([a-zA-Z]{0,2}|[eE][+-]?[0-9]{1,2})$`)

// prune drops from a decoded JSON value, in place, what is not to be kept.
func (m fieldMask) prune(value any) error {
	if len(m) == 0 {
		return nil
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := m.prune(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, child := range value {
			switch below, listed := m[key]; {
			case child == nil:
				delete(value, key)
			case listed && key != "#" && key != "?":
				if err := below.prune(child); err != nil {
					return fmt.Errorf("%s: %w", key, err)
				}
			case m["#"] != nil:
				if text := fmt.Sprint(child); !saneQuantity.MatchString(text) {
					return fmt.Errorf("%.80s: %.40q is not a quantity such as 500m or 2Gi", key, text)
				}
			case m["?"] != nil:
				value[key] = map[string]any{}
			default:
				delete(value, key)
			}
		}
	}
	return nil
}

// pruneObject prunes a whole object, and its annotations but for those that plugins declared.
func (m fieldMask) pruneObject(object map[string]any, declared []string) error {
	metadata, _ := object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	for key := range annotations {
		kept := cluster.CoversAnnotation(keptAnnotations, key) || cluster.CoversAnnotation(declared, key)
		if !kept || key == corev1.LastAppliedConfigAnnotation {
			delete(annotations, key)
		}
	}
	return m.prune(object)
}
