//go:build browser

// Package browser starts the headless Chromium on PATH, for the tests of
// the pages and for the README's picture. The product never imports it.
package browser

import (
	"context"
	"os"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Start returns the context of a new browser, and a function that ends it.
func Start(ctx context.Context) (context.Context, func(), error) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, release := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeBrowser := chromedp.NewContext(ctx)
	return ctx, func() { closeBrowser(); release() }, chromedp.Do(ctx)
}

// Open shows a page in a window so wide, in the colour scheme "light" or "dark".
func Open(ctx context.Context, url string, width int64, scheme string) error {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		return err
	}
	return chromedp.Do(ctx, chromedp.EmulateViewport(width, 720), chromedp.Navigate(url))
}
