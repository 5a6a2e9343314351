package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/buffet-io/buffet/internal/access"
	"github.com/buffet-io/buffet/internal/dashboard"
	"github.com/buffet-io/buffet/internal/dashboard/browsertest"
	"github.com/buffet-io/buffet/internal/store/storetest"
	"github.com/buffet-io/buffet/online"
)

var views = []string{"/", "/feeds/plant", "/feeds/plant/sources/1", "/feeds/plant/alarms/400", "/feeds/plant/channels/0"}

func TestInABrowser(t *testing.T) {
	browser := browsertest.Start(t)
	feed := storetest.Feed{Channels: []string{"<b>flow</b>", `"></text></svg><b>`, "</style>&amp;<script>ran=1</script>"}, Sources: 2, GapEvery: 30}
	labels := make(chan online.Label, 10)
	d := dashboard.Dashboard{Store: storetest.New(t), Label: func(_ context.Context, _ string, label online.Label) error {
		labels <- label
		return nil
	}}
	server := httptest.NewServer(access.Guard("", d.Handler()))
	defer server.Close()

	t.Log("a page updates by itself")
	feed.Write(t, d.Store, "plant", 100)
	browser.Open(server.URL + "/feeds/plant")
	browser.AwaitText(".notice", "Warming up")
	feed.Write(t, d.Store, "plant", 1000)
	browser.AwaitText("#source-count", "2")

	t.Log("dragging across a chart zooms")
	browser.Do(chromedp.MouseEvent("mousePressed", 500, 300, chromedp.ButtonLeft), chromedp.MouseEvent("mouseReleased", 800, 300, chromedp.ButtonLeft))
	browser.Await(`/from=[23]\d\d&to=[56]\d\d/.test(location.search)`)

	t.Log("names are text on every page, and no page is wider than a phone")
	const noMarkup = `!document.querySelector("b, body script") && !window.ran`
	browser.Do(chromedp.EmulateViewport(375, 700))
	for _, path := range views {
		browser.Open(server.URL + path)
		browser.Await(noMarkup + ` && document.querySelector("main").dataset.width < 375 && document.documentElement.scrollWidth <= 375`)
	}
	browser.AwaitText("h1", feed.Channels[0])

	t.Log("a form labels a source, and keeps what is typed while the page updates")
	browser.Open(server.URL + "/feeds/plant/sources/2")
	browser.Type(".label [name=name]", "<i>leak</i>")
	feed.Write(t, d.Store, "plant", 2000)
	browser.Await(`document.querySelector("figure[data-to]").dataset.to >= 2000`)
	browser.Click(".label [name=fault]")
	browser.Click(".label button")
	browser.AwaitText("output", "Saved.")
	require.Equal(t, online.Label{Source: 2, Name: "<i>leak</i>", Fault: true}, <-labels)

	t.Log("another site can neither read nor label")
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><body><script type="module">
			await fetch("%[1]s/plant/labels", {method: "POST", mode: "no-cors", body: '{"source":1,"name":"x"}'}).catch(() => {});
			document.body.textContent = await fetch("%[1]s").then(() => "read", () => "refused");
		</script>`, server.URL+"/api/v1/feeds")
	}))
	defer other.Close()
	browser.Open(other.URL)
	browser.Await(`document.body.textContent === "refused"`)
	require.Empty(t, labels)

	t.Log("a report works as a lone file")
	report, err := os.Create(filepath.Join(t.TempDir(), "report.html"))
	require.NoError(t, err)
	require.NoError(t, dashboard.Report(t.Context(), report, d.Store, "plant"))
	require.NoError(t, report.Close())
	browser.Open("file://" + filepath.ToSlash(report.Name()))
	browser.Click("#alarms a")
	browser.Await(noMarkup + ` && document.querySelector("article:target #blame").checkVisibility() && !document.querySelector(".overview").checkVisibility()`)
	browser.Await(`[...document.querySelectorAll("a")].every(a => document.querySelector(a.getAttribute("href")))`)

	t.Log("a page says when it is cut off")
	browser.Open(server.URL)
	server.Close()
	browser.AwaitText("#offline:not([hidden])", "Buffet does not answer")
}
