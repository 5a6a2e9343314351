package flags

import (
	"errors"
	"fmt"

	"github.com/buffet-io/buffet/internal/access"
)

// Dashboard says where the dashboard is served.
type Dashboard struct {
	Dashboard      string `group:"Dashboard" env:"BUFFET_DASHBOARD" placeholder:"ADDRESS" help:"Serve the dashboard here: a port on loopback, or HOST:PORT."`
	DashboardToken string `group:"Dashboard" env:"BUFFET_DASHBOARD_TOKEN" placeholder:"TOKEN" help:"What visitors must give as their password. Any address but loopback needs one."`
}

// Listen binds the dashboard's address. If none was given, it takes port 8080 on loopback, or else any free one.
func (d Dashboard) Listen() (*access.Listener, error) {
	if d.Dashboard == "" {
		if listener, err := access.Listen("8080", d.DashboardToken); err == nil {
			return listener, nil
		}
		d.Dashboard = "0"
	}
	listener, err := access.Listen(d.Dashboard, d.DashboardToken)
	if errors.Is(err, access.ErrNeedsToken) {
		return nil, fmt.Errorf("%w: set --dashboard-token or BUFFET_DASHBOARD_TOKEN", err)
	} else if err != nil {
		return nil, fmt.Errorf("serve the dashboard: %w", err)
	}
	return listener, nil
}
