// Package browsertest drives headless Chromium, for the tests of the dashboard and the demo.
package browsertest

import (
	"context"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
)

// Browser is one tab. Any step that fails, fails the test.
type Browser struct {
	t   testing.TB
	ctx context.Context
}

// Start starts Chromium, or skips the test if it is not installed.
func Start(t testing.TB) Browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("Chromium is not installed")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox,
		chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(time.Minute),
		// The browser can then reach nothing but the test's own servers.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return Browser{t, ctx}
}

// Do runs steps in the tab.
func (b Browser) Do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

// Open loads a page.
func (b Browser) Open(url string) {
	b.t.Helper()
	b.Do(chromedp.Navigate(url))
}

// Await waits until a JavaScript expression is true, also across a change of page.
func (b Browser) Await(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("document.readyState === 'complete' && Boolean("+expression+")"))
		if err == nil && holds {
			return
		}
	}
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
	require.NoError(b.t, err)
	require.FailNow(b.t, "never true: "+expression, text)
}

// AwaitText waits until an element that matches the selector holds the text.
func (b Browser) AwaitText(selector, text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.textContent.includes(%q))", selector, text))
}

// Click clicks the first element that matches, once there is one. Finding and clicking
// are one step, since a live page replaces its elements.
func (b Browser) Click(selector string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("(e => e && (e.click(), true))(document.querySelector(%q))", selector))
}

// Type types into the first element that matches.
func (b Browser) Type(selector, text string) {
	b.t.Helper()
	b.Await(fmt.Sprintf("document.querySelector(%q)", selector))
	b.Do(chromedp.SendKeys(chromedp.CSS(selector), text))
}
