"""What every suite shares: inputs, checks, timing and reports."""
