"""What agents are asked, and the answers they are held against."""
