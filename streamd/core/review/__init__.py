"""What keeps a clip off air: the review, takedowns, reports and operators' actions."""
